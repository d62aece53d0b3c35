"""Tests what a live runtime does with each key, whatever its ledger claims."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from crossvet.decoding.ledger import Ledger
from crossvet.decoding.params import FIRST_NAMES
from crossvet.decoding.params_file import first_name, load_params
from crossvet.engine.protocol import Runtime, Target
from crossvet.engine.registry import find_runtime
from crossvet.engine.server_errors import RefusedRepeatedly
from crossvet.engine.targets import checked_target
from crossvet.errors import CrossvetError
from crossvet.files import StrPath
from crossvet.observer import Observer, progress
from crossvet.records.rows import AnswerRow, Message, Prompt
from crossvet.stages.interview.interviewer import Interviewer
from crossvet.tools.probe_experiments import EXPERIMENTS, KeyVerdict, PromptKind, Undecided

_LINE = " red fox, green owl, blue elk,"
_TEXTS: Mapping[PromptKind, str] = {
    "open": "Some random words: lantern,",
    "copy": f"Again:{_LINE * 3}",
    "brief": "Say hello.",
    "code": "Write a Python function that adds two numbers. Give only the code.",
}
_AS_CHAT: Mapping[PromptKind, str] = {
    "open": "List twenty random words.",
    "copy": f"Copy this line exactly:\n{_LINE.strip()}{_LINE * 2}",
}

# Each key as it is really used, to ask whether it is supported and to time it.
_SAMPLED = {"temperature": 1.0}
_TIMED_USES: Mapping[str, dict[str, Any]] = {
    "min_new_tokens": {"min_new_tokens": 8},
    "temperature": {"temperature": 0.8},
    "top_k": _SAMPLED | {"top_k": 40},
    "top_p": _SAMPLED | {"top_p": 0.95},
    "min_p": _SAMPLED | {"min_p": 0.05},
    "repetition_penalty": {"repetition_penalty": 1.2},
    "repeat_last_n": {"repetition_penalty": 1.2, "repeat_last_n": 64},
    "presence_penalty": {"presence_penalty": 0.5},
    "frequency_penalty": {"frequency_penalty": 0.5},
    "no_repeat_ngram_size": {"no_repeat_ngram_size": 3},
    "stop": {"stop": "\0"},
    "stop_seqs": {"stop_seqs": [[0, 0]]},
    "num_beams": {"num_beams": 3},
    "mirostat": _SAMPLED | {"mirostat": 2},
}
TYPICAL_USES: Mapping[str, dict[str, Any]] = {
    **_TIMED_USES,
    "stop_after_code": {"stop_after_code": True},
    "stop_on_repeat": {"stop_on_repeat": True},
    "length_penalty": {"num_beams": 3, "length_penalty": 2},
    "num_return_sequences": {"num_beams": 3, "num_return_sequences": 3},
    "num_beam_groups": {"num_beams": 4, "num_beam_groups": 2},
    "diversity_penalty": {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1},
    "coverage_penalty": {"num_beams": 3, "coverage_penalty": "wu", "beta": 1},
    "beta": {"num_beams": 3, "coverage_penalty": "wu", "beta": 1},
    "beam_length": {"num_beams": 3, "beam_length": 16},
    "mirostat-lr": {"mirostat": 2, "mirostat-lr": 0.2},
    "mirostat-ent": {"mirostat": 2, "mirostat-ent": 3},
    "reasoning_effort": {"reasoning_effort": "low"},
    "reasoning_marks": {"reasoning_marks": ["<plan>", "</plan>"]},
    "chat_template_kwargs": {"chat_template_kwargs": {"enable_thinking": False}},
}
_TIMED_ANSWERS, _TIMED_TOKENS = 8, 8
_SLOW = 1.3


@dataclass(frozen=True)
class KeyReport:
    verdict: KeyVerdict
    evidence: str
    cost: float | None = None
    """The tokens a second that the key takes away, where it was timed."""
    tokens_per_second: float | None = None


@dataclass(frozen=True)
class Probed:
    keys: Mapping[str, KeyReport]
    untested: Mapping[str, str]
    """The keys that got no verdict, each with the reason."""

    def to_json(self) -> dict[str, Any]:
        return {"keys": {key: vars(report) for key, report in self.keys.items()}, "untested": self.untested}


def probe(
    model: StrPath | Target,
    *,
    runtime: str = "transformers",
    keys: Sequence[str] = (),
    observer: Observer | None = None,
) -> Probed:
    """Try each key, or the given ones, on a live model."""
    observer, adapter = observer or Observer(), find_runtime(runtime)
    target = checked_target(adapter, model if isinstance(model, Target) else Target(str(model)))
    names = list(dict.fromkeys([first_name(key, "--key") for key in keys] or FIRST_NAMES.values()))
    reports, untested = {}, {}
    with closing(_Bench(adapter, target, observer)) as bench:
        bench.warm_up()
        with progress(observer, f"probing {adapter.name}", len(names)):
            for name in names:
                try:
                    reports[name] = _report(bench, name)
                except _Refused as refusal:
                    reports[name] = KeyReport("refused", str(refusal))
                except Undecided as reason:
                    untested[name] = str(reason)
                observer.advance(1)
    return Probed(reports, untested)


class _Refused(Exception):
    pass


def _report(bench: "_Bench", key: str) -> KeyReport:
    use = TYPICAL_USES.get(key, {})
    bench.check_supported(use)
    if key not in EXPERIMENTS:
        raise Undecided("there is no experiment for it")
    verdict, evidence = EXPERIMENTS[key](bench)
    if key not in _TIMED_USES:
        return KeyReport(verdict, evidence)

    without = {name: value for name, value in use.items() if name != key}
    plain, speed = bench.speed(without), bench.speed(use)
    if plain > _SLOW * speed:  # once more, in case the machine was busy
        plain, speed = bench.speed(without, again=True), bench.speed(use, again=True)
    if plain > _SLOW * speed:
        evidence += f"; {plain / speed:.1f} times slower"
        if key == "top_p" and not bench.ledger(_TIMED_USES["top_k"]).having("unsupported"):
            narrowed = plain / bench.speed(use | _TIMED_USES["top_k"])
            evidence += f" over the whole vocabulary, and {narrowed:.1f} times after top_k 40"
    return KeyReport(verdict, evidence, round(plain - speed, 1), round(speed, 1))


class _Bench:
    def __init__(self, runtime: Runtime, target: Target, observer: Observer) -> None:
        self._runtime, self._target = runtime, target
        ledgers = [self.ledger({"max_new_tokens": 96, **use}) for use in _TIMED_USES.values()]
        self._interviewer = Interviewer(runtime, target, ledgers, observer)
        self._prompts: dict[PromptKind, Prompt] = dict(_TEXTS)
        self._answers: dict[str, Sequence[AnswerRow]] = {}
        self._speeds: dict[str, float] = {}

    def close(self) -> None:
        self._interviewer.close()

    def warm_up(self) -> None:
        """Finds out whether the model takes strings, as copying needs, and chat, as ending an answer does."""
        chats = {
            kind: [Message(role="user", content=_AS_CHAT.get(kind, text))] for kind, text in _TEXTS.items()
        }
        failures = {}
        for form, prompt in (("string", _TEXTS["open"]), ("chat", chats["brief"])):
            try:
                self._run(prompt, {"max_new_tokens": 2}, 1)
            except (CrossvetError, _Refused) as error:
                failures[form] = error
        if len(failures) == 2:
            cause = failures["string"]
            raise cause if isinstance(cause, CrossvetError) else CrossvetError(str(cause))
        if "chat" not in failures:
            self._prompts |= {t: chat for t, chat in chats.items() if failures or t not in _AS_CHAT}

    def ledger(self, keys: Mapping[str, Any]) -> Ledger:
        params = load_params(keys)
        return Ledger.build(params, self._runtime.translate(params, self._target))

    def check_supported(self, keys: Mapping[str, Any]) -> None:
        for key, entry in self.ledger(keys).having("unsupported").items():
            raise _Refused(f"{key} is unsupported: {entry.note}")

    def ask(self, kind: PromptKind, keys: dict[str, Any], count: int = 1) -> Sequence[AnswerRow]:
        if (question := json.dumps([kind, keys, count])) not in self._answers:
            self._answers[question] = self._run(self._prompts[kind], keys, count)
        return self._answers[question]

    def is_in_prompt(self, kind: PromptKind, text: str) -> bool:
        prompt = self._prompts[kind]
        return text in (prompt if isinstance(prompt, str) else prompt[0].content)

    def speed(self, keys: dict[str, Any], again: bool = False) -> float:
        """The best so far, in tokens a second. Of beams, only the one that is kept counts."""
        if (setting := json.dumps(keys)) not in self._speeds or again:
            started = time.perf_counter()
            rows = self._run(self._prompts["open"], keys | {"max_new_tokens": _TIMED_TOKENS}, _TIMED_ANSWERS)
            speed = sum(row.completion_tokens or _TIMED_TOKENS for row in rows) / (
                time.perf_counter() - started
            )
            self._speeds[setting] = max(speed, self._speeds.get(setting, 0))
        return self._speeds[setting]

    def _run(self, prompt: Prompt, keys: dict[str, Any], count: int) -> Sequence[AnswerRow]:
        self.check_supported(keys)
        try:
            rows = self._interviewer.answer([prompt], load_params(keys), count)
        except RefusedRepeatedly as error:
            raise _Refused(str(error)) from error
        for failure in filter(None, (row.error for row in rows)):
            raise CrossvetError(failure.message) if failure.retryable else _Refused(failure.message)
        return rows
