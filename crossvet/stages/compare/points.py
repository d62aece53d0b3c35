"""A run's points, question by question."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from crossvet.records.rows import language_title
from crossvet.records.scores import Score
from crossvet.stages.compare.statistics import score_interval

Item = tuple[str | None, str, str]
"""A suite, a question's name and a language. The suite is None unless the name is in two of a file's."""
Marks = Mapping[Item, Score]
"""The points of all of an item's samples."""


@dataclass(frozen=True)
class Estimate(Score):
    """`low` and `high` hold the share that more questions like these would give, 95 times in 100."""

    low: float = 0.0
    high: float = 1.0


def question_of(item: Item) -> tuple[str | None, str]:
    """HumanEvalPack gives one question a name in each language."""
    return item[0], item[1].removeprefix(f"{language_title(item[2])}/")


def estimate(marks: Iterable[tuple[Item, Score]]) -> Estimate:
    questions: defaultdict[object, Score] = defaultdict(Score)
    for item, score in marks:
        if score.total:
            questions[question_of(item)] += score
    if not questions:
        return Estimate()
    whole = sum(questions.values(), Score())
    points, totals = np.array([(each.passed, each.total) for each in questions.values()], dtype=float).T
    return Estimate(whole.passed, whole.total, *score_interval(points, totals))


def by_language(marks: Marks) -> dict[str, Estimate]:
    return {
        language: estimate(pair for pair in marks.items() if pair[0][2] == language)
        for language in dict.fromkeys(item[2] for item in marks)
    }
