"""When a result counts as right on the plus sets. The rules are EvalPlus's, so that scores agree."""

import math
from typing import Any

_FLOAT_TOLERANCE, _RELATIVE_TOLERANCE = 1e-6, 1e-7


def equal(got: Any, expected: Any, arguments: list[Any], tolerance: float) -> bool:
    if got == expected:
        return True
    items = expected if expected and isinstance(expected, list | tuple) else [expected]
    if not tolerance and all(isinstance(item, float) for item in items):
        tolerance = _FLOAT_TOLERANCE
    return bool(tolerance) and type(got) is type(expected) and _is_close(got, expected, tolerance)


def _is_close(got: Any, expected: Any, tolerance: float) -> bool:
    if isinstance(expected, list | tuple):
        return len(got) == len(expected) and all(
            _is_close(a, b, tolerance) for a, b in zip(got, expected, strict=True)
        )
    return bool(
        got == expected or abs(got - expected) <= tolerance + _RELATIVE_TOLERANCE * abs(expected) < math.inf
    )


def any_root(got: Any, expected: Any, arguments: list[Any], tolerance: float) -> bool:
    value = sum(coefficient * math.pow(got, power) for power, coefficient in enumerate(arguments[0]))
    return bool(abs(value) <= tolerance)


def any_order(got: Any, expected: Any, arguments: list[Any], tolerance: float) -> bool:
    return set(got) == set(expected)


def found_or_not(got: Any, expected: Any, arguments: list[Any], tolerance: float) -> bool:
    """The reference returns a match or None. True or false will do."""
    return (got if isinstance(got, bool) else got is not None) == (expected is not None)


def or_padded_digits(got: Any, expected: Any, arguments: list[Any], tolerance: float) -> bool:
    """Numbers of unequal length may also be lined up on the right."""
    width = max(len(str(number)) for number in arguments)
    first, second = (map(int, str(number).zfill(width)) for number in arguments)
    return got in (expected, sum(abs(a - b) for a, b in zip(first, second, strict=True)))


def or_upright_height(got: Any, expected: Any, arguments: list[Any], tolerance: float) -> bool:
    """The pyramid's height may also be measured upright, not along its side."""
    edge, height = arguments
    area = round(edge**2 + 2 * edge * math.sqrt((edge / 2) ** 2 + height**2))
    return equal(got, expected, arguments, tolerance) or bool(abs(got - area) <= tolerance)
