"""Pass counts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Score:
    passed: int = 0
    total: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(self.passed + other.passed, self.total + other.total)
