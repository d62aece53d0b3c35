"""Beam search for any engine that gives next-token log-probabilities. It finds what transformers finds."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from operator import attrgetter, itemgetter
from typing import Protocol

from crossvet.decoding.params import Params
from crossvet.decoding.penalties import banned_by_ngrams, deductions, repeated

Tokens = tuple[int, ...]

_WHOLE_VOCABULARY = 2**31 - 1


@dataclass(frozen=True)
class Query:
    """Asks for the `count` likeliest tokens after a prompt and an output, or for all if there are fewer."""

    prompt: Tokens
    output: Tokens
    count: int


@dataclass(frozen=True)
class Likeliest:
    log_probabilities: Mapping[int, float]
    """By token, before any penalty."""
    coverage: float = 0.0
    """Wu's sum over the prompt, with the attention that chooses this next token counted."""


class NextTokens(Protocol):
    """All that the search needs of an engine.

    One is made for each batch. Its first queries have no output, and each later one is a token longer than
    one of the call before, so a cache can be carried over.
    """

    def __call__(self, queries: Sequence[Query], /) -> Sequence[Likeliest]: ...


class Stops(Protocol):
    """How far one beam has come towards a stop."""

    def after(self, token: int) -> "Stops | None":
        """None if the token completes a stop. This one stays as it is."""


@dataclass(frozen=True)
class Vocabulary:
    end_ids: Collection[int]
    pad_id: int | None
    """What a group that is done counts as choosing."""
    counts_prompt: bool = True
    """Whether the penalties do. They never see what an encoder read."""


@dataclass(frozen=True)
class Hypothesis:
    tokens: Tokens
    score: float


@dataclass(frozen=True)
class _Beam:
    output: Tokens
    total: float
    stops: Stops | None
    query: Query
    repeats: set[int]
    deductions: dict[int, float]
    banned: set[int]


@dataclass
class _Group:
    live: list[_Beam]
    finished: list[Hypothesis] = field(default_factory=list)


class BeamSearch:
    """The search for one prompt. Answer its `queries` through `advance` until there are none."""

    def __init__(
        self, prompt: Tokens, budget: int, params: Params, vocabulary: Vocabulary, stops: Stops | None = None
    ) -> None:
        self._prompt = prompt
        self._budget = budget
        self._params = params
        self._vocabulary = vocabulary
        self._width = params.num_beams // params.num_beam_groups
        # Enough that a full set goes on even if every beam's best tokens end it.
        self._candidates = self._width * max(2, 1 + len(vocabulary.end_ids))
        self._groups = [_Group([self._beam((), 0.0, stops)]) for _ in range(params.num_beam_groups)]

    @property
    def queries(self) -> list[Query]:
        return [beam.query for group in self._groups for beam in group.live]

    @property
    def best(self) -> list[Hypothesis]:
        pooled = (each for group in self._groups for each in group.finished)
        return nlargest(self._params.num_return_sequences, pooled, key=attrgetter("score"))

    @property
    def settled(self) -> Tokens:
        """How the best answer starts, whichever it turns out to be: a live beam, or the best so far."""
        rivals = [query.output for query in self.queries] + [each.tokens for each in self.best[:1]]
        return rivals[0][: shared_length(min(rivals), max(rivals))] if rivals else ()

    def advance(self, answers: Mapping[Query, Likeliest]) -> None:
        chosen: Counter[int | None] = Counter()
        for group in self._groups:
            if group.live:
                chosen.update(self._advance(group, answers, chosen))
            else:
                chosen[self._vocabulary.pad_id] += self._width

    def _advance(
        self, group: _Group, answers: Mapping[Query, Likeliest], chosen: Mapping[int | None, int]
    ) -> list[int]:
        """Gives the tokens that go on, which later groups pay for."""
        params, length = self._params, len(group.live[0].output) + 1
        scale = length**params.length_penalty
        ranked = self._ranked(group.live, answers, chosen)

        def finish(total: float, beam: _Beam, token: int) -> None:
            coverage = params.beta * answers[beam.query].coverage if params.penalises_coverage else 0
            group.finished.append(Hypothesis((*beam.output, token), total / scale + coverage))

        going_on, tokens = [], list[int]()
        for rank, (total, beam, token) in enumerate(ranked):
            if len(tokens) == self._width:
                break
            stops = beam.stops
            if token in self._vocabulary.end_ids or (stops and not (stops := stops.after(token))):
                if rank < self._width:
                    finish(total, beam, token)
                continue
            tokens.append(token)
            if length < self._budget:
                going_on.append(self._beam((*beam.output, token), total, stops))
            else:
                finish(total, beam, token)

        group.live = going_on
        group.finished = nlargest(self._width, group.finished, key=attrgetter("score"))
        if going_on and len(group.finished) == self._width:
            # transformers' plain search looks at the best live beam, and its groups at the best candidate.
            hope = going_on[0].total if len(self._groups) == 1 else ranked[0][0]
            if group.finished[-1].score >= hope / scale:
                group.live = []
        return tokens

    def _ranked(
        self, beams: Sequence[_Beam], answers: Mapping[Query, Likeliest], chosen: Mapping[int | None, int]
    ) -> list[tuple[float, _Beam, int]]:
        params, scored = self._params, []
        for beam in beams:
            for token, value in answers[beam.query].log_probabilities.items():
                if token not in beam.banned:
                    value -= params.diversity_penalty * chosen.get(token, 0)
                    value *= params.repetition_penalty if token in beam.repeats else 1
                    scored.append((beam.total + value - beam.deductions.get(token, 0), beam, token))
        return nlargest(self._candidates, scored, key=itemgetter(0))

    def _beam(self, output: Tokens, total: float, stops: Stops | None) -> _Beam:
        params, vocabulary = self._params, self._vocabulary
        tokens = self._prompt + output if vocabulary.counts_prompt else output
        repeats, taken = repeated(params, tokens), deductions(params, output)
        banned = banned_by_ngrams(params, tokens)
        banned.update(vocabulary.end_ids if len(output) < params.min_new_tokens else ())
        # While penalties only lower scores, the best tokens after them are among the best before.
        count = self._candidates + len(repeats.union(taken, banned)) + params.num_beams - self._width
        if params.repetition_penalty < 1 or min(params.presence_penalty, params.frequency_penalty) < 0:
            count = _WHOLE_VOCABULARY
        return _Beam(output, total, stops, Query(self._prompt, output, count), repeats, taken, banned)


def shared_length(a: Sequence[object], b: Sequence[object]) -> int:
    parted = (index for index, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1])
    return next(parted, min(len(a), len(b)))
