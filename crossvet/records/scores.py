"""Pass counts."""

from dataclasses import dataclass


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
