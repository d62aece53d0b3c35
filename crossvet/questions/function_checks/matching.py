"""Whether a result is the value that a check expects."""

import math
from fractions import Fraction
from typing import Any

_RELATIVE = Fraction(1, 10**9)


def matches(expected: Any, got: Any, tolerance: float | None) -> bool:
    """As `==`, but floats need only be close, and NaN equals NaN. `tolerance` is absolute."""
    if expected == got:
        return True
    if isinstance(expected, list) and isinstance(got, list):
        return len(expected) == len(got) and all(
            matches(ours, theirs, tolerance) for ours, theirs in zip(expected, got, strict=True)
        )
    if isinstance(expected, dict) and isinstance(got, dict):
        return expected.keys() == got.keys() and all(
            matches(value, got[key], tolerance) for key, value in expected.items()
        )
    # By exact type, since a bool is an int too.
    return {type(expected), type(got)} in ({float}, {float, int}) and _is_close(expected, got, tolerance)


def _is_close(expected: float, got: float, tolerance: float | None) -> bool:
    if any(isinstance(each, float) and not math.isfinite(each) for each in (expected, got)):
        return expected != expected and got != got
    if isinstance(expected, int) and got == int(got):  # JavaScript cannot tell 101.0 from 101
        return False
    gap = abs(_as_written(expected) - _as_written(got))
    if tolerance is not None:
        return tolerance > 0 and gap <= _as_written(tolerance)
    return isinstance(expected, float) and gap <= _RELATIVE * abs(_as_written(expected))


def _as_written(number: float) -> Fraction:
    """In binary, 1.1 is over 0.1 from 1.0, and an integer may be too large for a float."""
    return Fraction(repr(number) if isinstance(number, float) else number)
