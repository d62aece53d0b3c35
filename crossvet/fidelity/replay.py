"""Asks a model what it makes of the token where two answers diverge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossvet.decoding.beams import shared_length
from crossvet.decoding.logits import log_softmax
from crossvet.decoding.params import Params
from crossvet.engine.abilities import Abilities
from crossvet.engine.protocol import Engine, Tokenizer
from crossvet.engine.tokenizer import feeds_an_encoder
from crossvet.fidelity.divergence import Explanation, Side, explain
from crossvet.files import digest
from crossvet.records.rows import AnswerRow, PromptRow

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


def replay(rows: Sequence[AnswerRow], runs: Sequence[tuple[Params, str]], engine: Engine) -> Replay | None:
    """`runs` has the params and the dtype behind each of the two rows. None if they cannot be replayed."""
    tokenizer, logits_after = engine.tokenizer, Abilities.of(engine).logits
    if not (tokenizer and logits_after) or (text := _prompt(rows[0], runs[0][0], tokenizer)) is None:
        return None
    prompt = tokenizer.encode(text)
    if any(row.token_ids is not None and row.prompt_digest not in (None, digest(prompt)) for row in rows):
        return None
    answers = [
        tokenizer.encode(text + row.written)[len(prompt) :] if row.token_ids is None else row.token_ids
        for row in rows
    ]
    output = answers[0][: shared_length(*answers)]
    logits = logits_after([*prompt, *output])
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
    penalised = [] if feeds_an_encoder(tokenizer) else prompt
    return Replay(a, b, likeliest, explain(logits, penalised, output, tokenizer.end_ids, sides))


def _prompt(row: AnswerRow, params: Params, tokenizer: Tokenizer) -> str | None:
    if "prompt" not in (fields := row.to_json()):
        return None
    prompt = PromptRow.model_validate(fields).prompt
    return prompt if isinstance(prompt, str) else tokenizer.render_chat(prompt, params.chat_template_kwargs)
