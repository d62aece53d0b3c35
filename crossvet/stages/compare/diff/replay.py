"""Asks the model, in float32, what it makes of the token where two answers part."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossvet.decoding.beams import shared_length
from crossvet.decoding.logits import log_softmax
from crossvet.decoding.params import Params
from crossvet.engine.protocol import Engine, GivesLogits, Target, Tokenizer
from crossvet.engine.registry import find_runtime
from crossvet.engine.tokenizer import feeds_an_encoder
from crossvet.errors import CrossvetError, InputError, first_line
from crossvet.fidelity.divergence import Finding, Side, explain
from crossvet.files import digest
from crossvet.observer import Observer
from crossvet.records.rows import AnswerRow, PromptRow
from crossvet.stages.compare.diff.changes import Change, written
from crossvet.stages.compare.settings import Setting, Settings, params_of
from crossvet.stages.interview.setup import checked_target

_SHOWN = 3


@dataclass(frozen=True)
class Candidate:
    token: int
    text: str
    logprob: float
    """Before any penalty."""


@dataclass(frozen=True)
class Replay:
    a: Candidate
    b: Candidate
    likeliest: Sequence[Candidate]
    finding: Finding

    def to_json(self) -> dict[str, Any]:
        tokens = {"a": vars(self.a), "b": vars(self.b), "likeliest": list(map(vars, self.likeliest))}
        return {**vars(self.finding), **tokens}


def replay_all(
    changes: Sequence[Change],
    settings: Sequence[Settings],
    model: str | Target | None,
    runtime: str,
    observer: Observer,
) -> Mapping[int, Replay]:
    """By position in `changes`. Only answers that part after the same prompt can be replayed."""
    wanted = {n: each for n, each in enumerate(changes) if each.cause in ("diverged", "sampling")}
    if not wanted:
        return {}
    replays = {}
    with _reference(settings, model, runtime, observer) as engine:
        observer.begin("replaying", len(wanted))
        try:
            for number, change in wanted.items():
                if found := _replay(change, settings, engine):
                    replays[number] = found
                observer.advance(1)
        finally:
            observer.end()
    if skipped := len(wanted) - len(replays):
        observer.warn(
            f"{skipped} answers were not replayed: their rows lack the prompt or params, or this model's "
            "tokenizer gives other ids."
        )
    return replays


def _target_of(settings: Settings) -> Target:
    model, revision, tokenizer, adapter = (
        settings.get(key, Setting()).value for key in ("model", "revision", "tokenizer", "adapter")
    )
    if not isinstance(model, str):
        raise InputError("the rows do not name one")
    commit = re.match("[0-9a-f]{40}", str(revision))  # a folder or an endpoint has none
    return Target(model, commit[0] if commit else None, tokenizer, adapter, dtype="fp32")


@contextmanager
def _reference(
    settings: Sequence[Settings], model: str | Target | None, runtime: str, observer: Observer
) -> Iterator[Engine]:
    """One of the runs may be of a GGUF file or an endpoint, so the other's model gets a try."""
    adapter, faults = find_runtime(runtime), []
    for own in settings[:1] if model else settings:
        try:
            target = (
                model
                if isinstance(model, Target)
                else Target(model, dtype="fp32")
                if model
                else _target_of(own)
            )
            engine = adapter.open(checked_target(adapter, target), [])
        except CrossvetError as error:
            faults.append(first_line(error))
            continue
        with closing(engine):
            if not isinstance(engine, GivesLogits):
                raise InputError(f"{runtime} gives no logits, so it cannot replay. Choose another --runtime.")
            observer.note(f"Loading {target.model} on {runtime}.")
            engine.load()
            yield engine
        return
    raise InputError(f"--replay cannot load the runs' model: {faults[0]}. Name the original with --model.")


def _replay(change: Change, settings: Sequence[Settings], engine: Engine) -> Replay | None:
    if not (change.a and change.b and engine.tokenizer and isinstance(engine, GivesLogits)):
        return None
    rows, tokenizer = (change.a, change.b), engine.tokenizer
    ours, theirs = map(params_of, settings)
    if ours is None or theirs is None or (text := _prompt(change.a, ours, tokenizer)) is None:
        return None
    prompt = tokenizer.encode(text)
    if any(row.token_ids is not None and row.prompt_digest not in (None, digest(prompt)) for row in rows):
        return None
    answers = [
        tokenizer.encode(text + written(row))[len(prompt) :] if row.token_ids is None else row.token_ids
        for row in rows
    ]
    output = answers[0][: shared_length(*answers)]
    logits = engine.logits([*prompt, *output])
    end = max(tokenizer.end_ids, key=logits.__getitem__, default=None)
    tokens = [ids[len(output)] if len(ids) > len(output) else end for ids in answers]
    first, second = tokens
    if first is None or second is None or first == second or max(first, second) >= len(logits):
        return None

    sides = [
        Side(name, token, params, str(own.get("dtype", Setting()).value or ""))
        for name, token, params, own in zip("ab", (first, second), (ours, theirs), settings, strict=True)
    ]
    logprobs = log_softmax(logits)
    a, b, *likeliest = (
        Candidate(token, tokenizer.decode([token]), round(float(logprobs[token]), 4))
        for token in (first, second, *map(int, np.argsort(-logprobs)[:_SHOWN]))
    )
    penalised = [] if feeds_an_encoder(tokenizer) else prompt
    return Replay(a, b, likeliest, explain(logits, penalised, output, tokenizer.end_ids, sides))


def _prompt(row: AnswerRow, params: Params, tokenizer: Tokenizer) -> str | None:
    if "prompt" not in (fields := row.to_json()):
        return None
    prompt = PromptRow.model_validate(fields).prompt
    return prompt if isinstance(prompt, str) else tokenizer.render_chat(prompt, params.chat_template_kwargs)
