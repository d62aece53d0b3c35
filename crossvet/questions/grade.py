"""One answer's grade."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from crossvet.records.rows import AnswerRow, Cause, Status

_WHERE_THEY_APPLY = ("base_passed", "normalised_passed", "margin", "near_tie")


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

    @classmethod
    def of_failure(cls, row: AnswerRow) -> "Grade | None":
        """For a row that holds the engine's error in place of an answer."""
        if row.error or row.finish == "error":
            return cls("ERROR", error=row.error.message if row.error else "The engine gave no answer.")
        return None

    @property
    def row_fields(self) -> dict[str, Any]:
        return {
            key: value
            for key, value in vars(self).items()
            if key != "error" and (value is not None or key not in _WHERE_THEY_APPLY)
        }
