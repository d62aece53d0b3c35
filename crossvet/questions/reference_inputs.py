"""Runs the plus sets, whose tests are only arguments, against the reference solution's results."""

import json
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, Literal

from crossvet.errors import CrossvetError, InputError
from crossvet.files import cache_folder, digest, parse_json, read_text, write_lines
from crossvet.languages.calling import Candidate, CodeFailed, Testers, forged, program_for
from crossvet.languages.registry import LANGUAGES
from crossvet.languages.values import encode
from crossvet.sandbox.pool import Sandbox
from crossvet.suites.suite import Inputs, Suite, Task

Part = Literal["base", "plus"]

_PYTHON = LANGUAGES["python"]
_REFERENCE_SECONDS = 600
_SLOWER_THAN_REFERENCE = 4
_SHARE_FOR_ONE_CALL = 1 / 5  # by default a second, as in EvalPlus
_TIMES_FOR_ALL_CALLS = 12  # by default a minute, as in EvalPlus
_FIRST_RUN, _LONGEST_RUN = 16, 256


@dataclass(frozen=True)
class _Expected:
    cases: str
    fingerprints: list[str]
    seconds: float


class InputRunner:
    """A result with the reference's fingerprint is right. Any other is fetched and judged."""

    def __init__(self, sandbox: Sandbox, testers: Testers) -> None:
        self._sandbox, self._testers = sandbox, testers
        self._expected: dict[tuple[Task, Part], _Expected] = {}
        self._locks: defaultdict[Task, threading.Lock] = defaultdict(threading.Lock)

    def prepare(self, suite: Suite, task: Task, inputs: Inputs) -> None:
        """Call this before the answer's process starts: a thread holds one at a time."""
        with self._locks[task]:
            for part in ("base", "plus"):
                if (task, part) not in self._expected:
                    self._expected[task, part] = self._expect(suite, task, inputs, part)

    def run(self, task: Task, inputs: Inputs, part: Part, candidate: Candidate) -> None:
        """Raises CodeFailed at the first failure."""
        expected, cases = self._expected[task, part], getattr(inputs, part)
        spare = _SLOWER_THAN_REFERENCE * expected.seconds
        candidate.allow(spare)  # to load the code, so that a loop outside the function does not get a minute
        _load(candidate, expected.cases, inputs)
        candidate.allow(spare + (_TIMES_FOR_ALL_CALLS - 1) * candidate.timeout)
        seconds_each = max(candidate.timeout * _SHARE_FOR_ONE_CALL, spare)
        for first, fingerprints in _runs(candidate, len(cases), seconds_each):
            doubtful = [
                n for n, got in enumerate(fingerprints) if not got or got != expected.fingerprints[first + n]
            ]
            if not doubtful:
                continue
            values: Any = candidate.ask({"show": doubtful}).get("values")
            if not _are_texts(values) or len(values) != len(doubtful):
                raise forged()
            judged = [
                (_text(cases[first + n], inputs), value) for n, value in zip(doubtful, values, strict=True)
            ]
            rule = {"oracle": inputs.oracle, "tolerance": inputs.tolerance, "is_json": inputs.is_json}
            request = {"reference": task.solution, "function": task.signature.name, "cases": judged, **rule}
            if failure := self._testers.ask(_PYTHON, request).get("failed"):
                raise CodeFailed("wrong_result", failure)

    def _expect(self, suite: Suite, task: Task, inputs: Inputs, part: Part) -> _Expected:
        cases = getattr(inputs, part)
        text = _text(cases, inputs)
        path = cache_folder() / "expected" / f"{digest([suite.digest, task.name, part, sys.version])}.json"
        with suppress(InputError, TypeError):
            return _Expected(text, **parse_json(read_text(path), path))

        with closing(
            Candidate(
                self._sandbox,
                program_for(task, _PYTHON),
                task.solution,
                task.signature.name,
                _REFERENCE_SECONDS,
            )
        ) as own:
            try:
                own.allow()
                _load(own, text, inputs)
                fingerprints = [each for _, run in _runs(own, len(cases), 0) for each in run]
            except CodeFailed as failure:
                raise InputError(
                    f"The reference solution of {task.name} failed ({failure}). Correct the suite."
                ) from failure
            known: dict[str, Any] = {"fingerprints": fingerprints, "seconds": own.compile().cpu_seconds()}
        with suppress(CrossvetError):  # without a cache they are only worked out again
            write_lines(path, [json.dumps(known)])
        return _Expected(text, **known)


def _text(value: object, inputs: Inputs) -> str:
    return json.dumps(value if inputs.is_json else encode(value))


def _are_texts(reply: Any) -> bool:
    return isinstance(reply, list) and all(isinstance(item, str) for item in reply)


def _load(candidate: Candidate, cases: str, inputs: Inputs) -> None:
    """Gives it the cases for `_runs`. Its first request also runs the code outside its functions."""
    candidate.ask({"cases": cases, "is_json": inputs.is_json})


def _runs(candidate: Candidate, count: int, seconds_each: float) -> Iterator[tuple[int, list[str]]]:
    """Each run's first case and fingerprints. Runs start short, since most wrong answers fail early."""
    done, size = 0, _FIRST_RUN
    while done < count:
        fingerprints: Any = candidate.ask({"run": size, "seconds_each": seconds_each}).get("fingerprints")
        if not _are_texts(fingerprints) or not 0 < len(fingerprints) <= count - done:
            raise forged()
        yield done, fingerprints
        done, size = done + len(fingerprints), min(size * 4, _LONGEST_RUN)
