"""One answer's grade."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, get_args

from crossvet.records.rows import AnswerRow, Cause, Status

ALL_TESTS = "all its tests pass"
"""The name of a check that stands for tests which have none."""
_SHOWN_CHARACTERS, _TOLD_CHARACTERS = 2000, 300
_WHERE_THEY_APPLY = ("base_passed", "normalised_passed", "margin", "near_tie", "missing_package")


@dataclass(frozen=True)
class CheckOutcome:
    got: object
    points: int
    cause: Cause | None


@dataclass(frozen=True)
class Grade:
    status: Status
    cause: Cause | None = None
    code: str = ""
    checks: Sequence[dict[str, Any]] = ()
    passed: int = 0
    total: int = 0
    base_passed: int | None = None
    normalised_passed: int | None = None
    margin: float | None = None
    near_tie: bool | None = None
    error: str | None = None
    """Why there is no grade. Such an answer has no total, so it cannot count as a failure."""
    missing_package: str | None = None
    """One that the answer failed to import."""

    def __post_init__(self) -> None:
        """The stages read different fields, so they must all tell the same story."""
        is_error = self.status == "ERROR"
        fits = {"PASS": self.passed == self.total, "FAIL": self.passed < self.total, "ERROR": not self.total}
        points = [check["status"] for check in self.checks]
        if not (
            self.status in get_args(Status)
            and fits.get(self.status, True)
            and self.cause in ((None,) if self.status in ("PASS", "ERROR") else get_args(Cause))
            and is_error == bool(self.error) == (not self.checks)
            and (self.passed == sum(points) or (self.total == 1 and self.passed == all(points)))
        ):
            raise ValueError("the grade's status, cause, checks and points disagree; use Grade.of_match")

    @classmethod
    def of_checks(cls, checks: Sequence[dict[str, Any]]) -> "Grade":
        """Each is worth one point."""
        passed = sum(check["status"] for check in checks)
        if passed == len(checks):
            return cls("PASS", None, "", checks, passed, passed)
        return cls("FAIL", "wrong_result", "", checks, passed, len(checks))

    @classmethod
    def of_tests(cls, code: str, tests: Sequence[dict[str, Any]], cause: Cause | None) -> "Grade":
        """One point for passing them all."""
        return cls("FAIL" if cause else "PASS", cause, code, tests, int(not cause), 1)

    @classmethod
    def of_match(cls, check: str, expected: object, got: object, is_right: bool | None = None) -> "Grade":
        """One point if the two are equal, or if `is_right`. `check` names them, as in "the last number"."""
        passed = int(bool(got == expected if is_right is None else is_right))
        return cls.of_checks(
            [{"assert": str(check), "eq": shown(expected), "got": shown(got), "status": passed}]
        )

    @classmethod
    def of_all(cls, matches: Iterable["Grade"]) -> "Grade":
        """Partial credit: a point for each of these grades from `of_match`."""
        return cls.of_checks([check for match in matches for check in match.checks])

    @classmethod
    def of_failure(cls, row: AnswerRow) -> "Grade | None":
        """For a row that holds the engine's error in place of an answer."""
        if row.error or row.finish == "error":
            return cls("ERROR", error=(row.error and row.error.message) or "The engine gave no answer.")
        return None

    @property
    def row_fields(self) -> dict[str, Any]:
        return {
            key: value
            for key, value in vars(self).items()
            if key != "error" and (value is not None or key not in _WHERE_THEY_APPLY)
        }


def expected_and_got(check: Mapping[str, Any]) -> str:
    """Of one of a grade's checks."""

    def brief(value: object) -> str:
        text = json.dumps(value, ensure_ascii=False)
        return text if len(text) <= _TOLD_CHARACTERS else text[:_TOLD_CHARACTERS] + "..."

    if raises := check.get("raises"):
        error = "an error" if raises is True else raises
        return f"expected it to raise {error} and got {brief(check.get('got'))}"
    expected = f"one of {brief(check['eq-any'])}" if "eq-any" in check else brief(check.get("eq"))
    within = f" within {check['tolerance']}" if check.get("tolerance") else ""
    return f"expected {expected}{within} and got {brief(check.get('got'))}"


def shown(value: object) -> Any:
    """The value as a row holds it."""
    stored = _storable(value)
    text = json.dumps(stored)
    return stored if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "..."


def _storable(value: Any, depth: int = 0) -> Any:
    """The value as JSON that any reader takes: pandas refuses huge numbers and lone surrogates."""
    if value is None or isinstance(value, bool) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, int):
        if value.bit_length() < 64:
            return value
        return str(value) if value.bit_length() < 4000 else f"<an integer of {value.bit_length()} bits>"
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if depth >= 20:
        return "..."
    if isinstance(value, list | tuple):
        return [_storable(item, depth + 1) for item in value[:_SHOWN_CHARACTERS]]
    if isinstance(value, dict):
        return {
            str(_storable(key, depth + 1)): _storable(item, depth + 1)
            for key, item in islice(value.items(), _SHOWN_CHARACTERS)
        }
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(json.dumps(_storable(item, depth + 1)) for item in value)) + "}"
    return repr(value)
