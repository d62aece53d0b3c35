"""How unlike one another a question's samples are, and what the best of them scores."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from crossvet.decoding.reasoning import without_reasoning
from crossvet.languages.language import tokens_of
from crossvet.records.rows import GradedRow
from crossvet.records.scores import Score

_NGRAM_SIZES = (1, 2, 3, 4)
_WORD = re.compile(r"\w+|\S")


@dataclass(frozen=True)
class Sample:
    kind: str
    language: str
    answer: str
    code: str | None
    score: Score

    @classmethod
    def of(cls, row: GradedRow) -> "Sample":
        return cls(
            row.sample_kind,
            row.language,
            without_reasoning(row, row.written),
            row.code,
            Score(row.passed, row.total),
        )

    @property
    def tokens(self) -> tuple[str, ...]:
        """Empty if the answer had no code."""
        return tokens_of(self.code or "", self.language)


@dataclass(frozen=True)
class Diversity:
    sample_kind: str
    """`draw`, `beam` or `mixed`."""
    fewest: int
    k: int
    """The most samples of any question."""
    best_of_k: Score
    """Each question's best sample, by its checks. Unlike pass@k, it says nothing of other samples."""
    distinct_programs: float
    """For each question, on average."""
    distinct_ngrams: dict[int, float | None]
    """By n: the share of a question's n-grams that are distinct, on average. None if no answer has one."""

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"best_of_k": {"passed": self.best_of_k.passed, "total": self.best_of_k.total}}


def diversity_of(questions: Sequence[Sequence[Sample]]) -> Diversity | None:
    """None unless some question has several samples. Those with one count only towards best-of-k."""
    if not (several := [samples for samples in questions if len(samples) > 1]):
        return None
    kinds = {sample.kind for samples in several for sample in samples}
    bests = (
        max((each.score for each in samples), key=lambda score: score.share or 0) for samples in questions
    )
    shares: dict[int, list[float]] = {size: [] for size in _NGRAM_SIZES}
    for samples in several:
        texts = [_WORD.findall(sample.answer) for sample in samples]
        for size, own in shares.items():
            if ngrams := [ngram for words in texts for ngram in _ngrams(words, size)]:
                own.append(len(set(ngrams)) / len(ngrams))
    return Diversity(
        kinds.pop() if len(kinds) == 1 else "mixed",
        min(map(len, questions)),
        max(map(len, questions)),
        sum(bests, Score()),
        fmean(len({each.tokens for each in samples} - {()}) for samples in several),
        {size: fmean(own) if own else None for size, own in shares.items()},
    )


def _ngrams(words: Sequence[str], size: int) -> Iterable[tuple[str, ...]]:
    return zip(*(words[offset:] for offset in range(size)), strict=False)
