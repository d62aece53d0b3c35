"""Beam search for an engine that gives next-token log-probabilities. It finds what transformers finds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest

from crossvet.decoding.params import Params
from crossvet.decoding.penalties import banned_by_ngrams, deductions, repeated


@dataclass(frozen=True)
class Query:
    """Asks for the `count` likeliest tokens after these."""

    tokens: list[int]
    count: int


def only_lowers_scores(params: Params) -> bool:
    """If so, the best tokens after the penalties are among the best before, and a short list will do."""
    return params.repetition_penalty >= 1 and min(params.presence_penalty, params.frequency_penalty) >= 0


class BeamSearch:
    """The search for one prompt. Answer its `queries` through `advance` until there are none."""

    def __init__(self, prompt: Sequence[int], budget: int, params: Params, end_ids: Collection[int]) -> None:
        self._prompt = list(prompt)
        self._budget = budget
        self._params = params
        self._end_ids = end_ids
        # Enough that a full set goes on even if every beam's best tokens end it.
        self._candidates = params.num_beams * max(2, 1 + len(end_ids))
        self._live: list[tuple[float, list[int]]] = [(0.0, [])]
        self._finished: list[tuple[float, list[int]]] = []

    @property
    def queries(self) -> list[Query]:
        return [
            Query(self._prompt + output, self._candidates + len(set().union(*self._penalised(output))))
            for _, output in self._live
        ]

    @property
    def best(self) -> list[list[int]]:
        return [output for _, output in self._finished[: self._params.num_return_sequences]]

    def advance(self, log_probabilities: Sequence[Mapping[int, float]]) -> None:
        params, width = self._params, self._params.num_beams
        length = len(self._live[0][1]) + 1
        scored = []
        for (score, output), likeliest in zip(self._live, log_probabilities, strict=True):
            repeats, taken, banned = self._penalised(output)
            for token, value in likeliest.items():
                if token not in banned:
                    value *= params.repetition_penalty if token in repeats else 1
                    scored.append((score + value - taken.get(token, 0), output, token))

        self._live = []
        scale = length**params.length_penalty
        for rank, (score, output, token) in enumerate(
            nlargest(self._candidates, scored, key=lambda each: each[0])
        ):
            if token not in self._end_ids and length < self._budget:
                self._live.append((score, [*output, token]))
            elif rank < width:
                self._finished.append((score / scale, [*output, token]))
        del self._live[width:]
        self._finished = nlargest(width, self._finished, key=lambda each: each[0])
        if self._live and len(self._finished) == width and self._finished[-1][0] >= self._live[0][0] / scale:
            self._live = []

    def _penalised(self, output: list[int]) -> tuple[set[int], dict[int, float], set[int]]:
        params, tokens = self._params, self._prompt + output
        too_soon = self._end_ids if len(output) < params.min_new_tokens else ()
        return (
            repeated(params, tokens),
            deductions(params, output),
            banned_by_ngrams(params, tokens) | {*too_soon},
        )
