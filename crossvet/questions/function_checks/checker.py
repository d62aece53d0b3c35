"""Runs a question's checks. Only the calls go into the jail; expressions and verdicts stay outside."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from types import SimpleNamespace
from typing import Any

from simpleeval import FeatureNotAvailable, FunctionNotDefined

from crossvet.errors import InputError, first_line
from crossvet.languages.calling import Candidate, CodeFailed, forged
from crossvet.languages.language import Function
from crossvet.languages.values import decode, encode
from crossvet.questions.function_checks.credit import points
from crossvet.questions.function_checks.expressions import OVER_A_LIMIT, Evaluator
from crossvet.records.rows import Cause
from crossvet.sandbox.program import SandboxError
from crossvet.suites.suite import Check

_SHOWN_CHARACTERS = 2000


@dataclass(frozen=True)
class Outcome:
    got: object
    points: int
    cause: Cause | None


def shown(value: object) -> Any:
    """The value as a row holds it."""
    stored = _storable(value)
    text = json.dumps(stored)
    return stored if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "..."


class Checker:
    def __init__(self, candidate: Candidate, function: Function) -> None:
        self._candidate = candidate
        self._has_called = False
        f = SimpleNamespace(
            name=function.name,
            args=[SimpleNamespace(name=name) for name in function.parameters],
            call=lambda *arguments: self._call(arguments),
        )
        self._evaluator = Evaluator(f)

    def run(self, check: Check) -> Outcome:
        self._has_called = False
        try:
            got = self._evaluator.run(check)
            earned = points(check, got)
        except CodeFailed as failure:
            return Outcome(shown(str(failure)), 0, failure.cause)
        except SandboxError:
            raise
        except Exception as error:  # such as `f.call()[2]` on a list of two
            # After a call, it may be the answer's result that took the check over a limit.
            if isinstance(error, FeatureNotAvailable | FunctionNotDefined) or (
                isinstance(error, OVER_A_LIMIT) and not self._has_called
            ):
                raise InputError(
                    f"The check {check.expression[:200]} cannot run ({first_line(error)}). Correct the suite."
                ) from error
            got, earned = f"{type(error).__name__}: {first_line(error)}", 0
        # A check that made no call was about the function's name or parameters.
        wrong: Cause = "wrong_result" if self._has_called else "wrong_signature"
        return Outcome(shown(got), earned, None if earned == check.weight else wrong)

    def _call(self, arguments: tuple[object, ...]) -> Any:
        fresh, self._has_called = not self._has_called, True
        if fresh:
            self._candidate.allow()
        reply = self._candidate.ask({"fresh": fresh, "arguments": encode(list(arguments))})
        try:
            return _as_lists(decode(reply["value"]))
        except (KeyError, ValueError) as error:
            raise forged() from error


def _as_lists(value: Any) -> Any:
    """What a check's expression sees, so that it can index a generator's items."""
    if isinstance(value, list | tuple | Iterator):
        return [_as_lists(item) for item in value]
    if isinstance(value, dict):
        return {key: _as_lists(item) for key, item in value.items()}
    return value


def _storable(value: Any, depth: int = 0) -> Any:
    """The value as JSON that any reader takes: pandas refuses huge numbers and lone surrogates."""
    if value is None or isinstance(value, bool) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, int):
        if value.bit_length() < 64:
            return value
        return str(value) if value.bit_length() < 4000 else f"<an integer of {value.bit_length()} bits>"
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if depth >= 20:
        return "..."
    if isinstance(value, list | tuple):
        return [_storable(item, depth + 1) for item in value[:_SHOWN_CHARACTERS]]
    if isinstance(value, dict):
        return {
            str(_storable(key, depth + 1)): _storable(item, depth + 1)
            for key, item in islice(value.items(), _SHOWN_CHARACTERS)
        }
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(json.dumps(_storable(item, depth + 1)) for item in value)) + "}"
    return repr(value)
