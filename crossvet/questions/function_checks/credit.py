"""How much of a check's weight a value earns."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from crossvet.questions.function_checks.check import Check


def points(check: Check, got: object) -> int:
    got = _comparable(got)
    if check.eq_any is not None:
        return check.weight if any(got == _comparable(option) for option in check.eq_any) else 0
    # Fractions, since int(49 * (1 / 49)) is 0.
    return int(check.weight * _ratio(_comparable(check.eq), got))


def _ratio(expected: Any, got: Any) -> Fraction:
    if expected and isinstance(expected, dict) and isinstance(got, dict):
        return Fraction(
            sum(key in got and got[key] == value for key, value in expected.items()), len(expected)
        )
    if expected and isinstance(expected, list) and isinstance(got, list):
        shorter, longer = sorted((expected, got), key=len)
        matches = _equal_positions(shorter, longer)
        if len(shorter) != len(longer):
            matches = max(matches, _equal_positions(shorter, longer[1:]))
        return Fraction(matches, len(longer))
    return Fraction(bool(got == expected))


def _equal_positions(first: Sequence[object], second: Sequence[object]) -> int:
    return sum(a == b for a, b in zip(first, second, strict=False))


def _comparable(value: object) -> Any:
    """One suite serves both languages, and JavaScript has neither tuples nor numbers as keys."""
    if isinstance(value, list | tuple):
        return [_comparable(item) for item in value]
    if isinstance(value, dict):
        return {
            str(key) if type(key) is int and key.bit_length() < 64 else key: _comparable(item)
            for key, item in value.items()
        }
    return value
