"""What graded rows add up to: points, and the accuracy on multiple choice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from crossvet.records.rows import AnswerRow, GradedRow


@dataclass(frozen=True)
class Score:
    passed: float = 0
    total: float = 0
    """Both are whole numbers, unless another grader's file held fractions."""

    @property
    def share(self) -> float | None:
        return self.passed / self.total if self.total else None

    def __add__(self, other: "Score") -> "Score":
        return Score(self.passed + other.passed, self.total + other.total)


def likeliest(scores: Sequence[float]) -> int:
    """The first of equals, as in lm-evaluation-harness."""
    return scores.index(max(scores))


def choice_texts(row: AnswerRow) -> list[str]:
    """One for each log-likelihood. Their numbers stand in if the row does not hold them."""
    count, asked = len(row.loglikelihoods or ()), (row.model_extra or {}).get("choices")
    if isinstance(asked, list) and len(asked) == count and all(isinstance(each, dict) for each in asked):
        return [str(each.get("text")) for each in asked]
    return [f"choice {number}" for number in range(count)]


@dataclass(frozen=True)
class ChoiceScore:
    passed: int = 0
    total: int = 0
    normalised_passed: int | None = None
    """With each log-likelihood divided by its choice's length. None if the suite has no such score."""
    near_ties: int = 0

    def adding(self, row: GradedRow) -> "ChoiceScore":
        normalised = self.normalised_passed
        if row.normalised_passed is not None:
            normalised = (normalised or 0) + row.normalised_passed
        return ChoiceScore(
            self.passed + int(row.passed), self.total + 1, normalised, self.near_ties + bool(row.near_tie)
        )

    def standard_error(self, passed: int) -> float | None:
        share = passed / self.total
        return math.sqrt(share * (1 - share) / (self.total - 1)) if self.total > 1 else None

    def describe(self, passed: int | None) -> str:
        if passed is None:
            return "-"
        error = self.standard_error(passed)
        return f"{passed / self.total:.2%}" + ("" if error is None else f" ± {100 * error:.2f}")

    def to_json(self) -> dict[str, float | None]:
        normalised = self.normalised_passed
        return {
            **vars(self),
            "accuracy": self.passed / self.total,
            "standard_error": self.standard_error(self.passed),
            "normalised_accuracy": None if normalised is None else normalised / self.total,
            "normalised_standard_error": None if normalised is None else self.standard_error(normalised),
        }


class ChoiceScores(dict[str, ChoiceScore]):
    """By suite."""

    def add(self, row: GradedRow) -> None:
        if row.near_tie is not None:
            suite = row.grading.suite.name if row.grading else row.language
            self[suite] = self.get(suite, ChoiceScore()).adding(row)

    def to_json(self) -> dict[str, dict[str, float | None]]:
        return {suite: score.to_json() for suite, score in self.items()}
