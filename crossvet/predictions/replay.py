"""Asks a model what it makes of the token where two answers diverge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossvet.decoding.beams import Tokens, shared_length
from crossvet.decoding.logits import Logits, log_softmax
from crossvet.decoding.params import Params
from crossvet.engine.protocol import Continuation
from crossvet.engine.tokenizer import feeds_an_encoder
from crossvet.errors import InputError
from crossvet.predictions.divergence import Explanation, Side, explain
from crossvet.predictions.passages import Answer
from crossvet.predictions.reader import Reader
from crossvet.records.rows import AnswerRow

_SHOWN = 3


@dataclass(frozen=True)
class ScoredToken:
    token: int
    text: str
    logprob: float
    """Before any penalty."""


@dataclass(frozen=True)
class Replay:
    a: ScoredToken
    b: ScoredToken
    likeliest: Sequence[ScoredToken]
    finding: Explanation

    def to_json(self) -> dict[str, Any]:
        tokens = {"a": vars(self.a), "b": vars(self.b), "likeliest": list(map(vars, self.likeliest))}
        return {**vars(self.finding), **tokens}


def replay(rows: Sequence[AnswerRow], runs: Sequence[tuple[Params, str]], reader: Reader) -> Replay | None:
    """`runs` has the params and the dtype behind each of the two rows. None if they cannot be replayed."""
    if not all("prompt" in (row.model_extra or {}) for row in rows):
        return None
    tokenizer = reader.tokenizer
    passages = [Answer.of(row, row.name).passage(tokenizer) for row in rows]
    if any(
        row.token_ids is not None and not own.has_own_prompt for row, own in zip(rows, passages, strict=True)
    ):
        return None
    prompt, answers = passages[0].context, [each.tokens for each in passages]
    output = answers[0][: shared_length(*answers)]
    logits = _scores_after(prompt, output, reader, any(params.penalises_repeats for params, _ in runs))
    end = max(tokenizer.end_ids, key=logits.__getitem__, default=None)
    tokens = [ids[len(output)] if len(ids) > len(output) else end for ids in answers]
    first, second = tokens
    if first is None or second is None or first == second or max(first, second) >= len(logits):
        return None

    sides = [Side(name, token, *run) for name, token, run in zip("ab", (first, second), runs, strict=True)]
    logprobs = log_softmax(logits)
    a, b, *likeliest = (
        ScoredToken(token, tokenizer.decode([token]), round(float(logprobs[token]), 4))
        for token in (first, second, *map(int, np.argsort(-logprobs)[:_SHOWN]))
    )
    penalised = () if feeds_an_encoder(tokenizer) else prompt
    return Replay(a, b, likeliest, explain(logits, penalised, output, tokenizer.end_ids, sides))


def _scores_after(prompt: Tokens, output: Tokens, reader: Reader, needs_logits: bool) -> Logits:
    any_token = prompt[-1:]
    has_encoder = feeds_an_encoder(reader.tokenizer)
    text = (
        Continuation(prompt, output + any_token) if has_encoder else Continuation(prompt + output, any_token)
    )
    *_, last = reader.slices([text])
    if needs_logits and not last.are_logits:
        raise InputError(
            f"{reader.name} gives log-probabilities, but repetition_penalty depends on the sign of a logit. "
            "Replay these runs with --runtime transformers or ctranslate2."
        )
    scores: Logits = last.scores[-1]
    return scores
