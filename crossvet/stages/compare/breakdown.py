"""The share of a run's questions that it solved, by their level and by their family."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean

from crossvet.records.rows import GradedRow, QuestionKey

_DIFFICULTIES = {"easy": 0, "medium": 1, "hard": 2}


class Breakdown:
    """By one of the questions' own fields. Each question's samples are averaged, as in a score."""

    def __init__(self, field: str) -> None:
        self._field = field
        self._samples: defaultdict[str, Counter[QuestionKey]] = defaultdict(Counter)
        self._solved: Counter[QuestionKey] = Counter()

    def add(self, row: GradedRow) -> None:
        if isinstance(value := (row.model_extra or {}).get(self._field), str | int):
            self._samples[str(value)][row.question] += 1
            self._solved[row.question] += row.status == "PASS"

    @property
    def shares(self) -> dict[str, float]:
        return {
            value: fmean(self._solved[question] / count for question, count in self._samples[value].items())
            for value in in_natural_order(self._samples)
        }


def in_natural_order(values: Iterable[str]) -> list[str]:
    """Numbers by their size, then the usual words for difficulty, and the rest by the alphabet."""

    def place(value: str) -> tuple[int, int, str]:
        if value.isdecimal():
            return 0, len(value), value
        return 1, _DIFFICULTIES.get(value.lower(), len(_DIFFICULTIES)), value

    return sorted(set(values), key=place)
