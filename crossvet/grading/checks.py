"""Runs a question's checks. Only the calls go into the jail; expressions and verdicts stay outside."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from simpleeval import EvalWithCompoundTypes, FeatureNotAvailable, FunctionNotDefined

from crossvet.errors import InputError, first_line
from crossvet.grading.credit import points
from crossvet.languages.language import Function
from crossvet.languages.values import decode, encode
from crossvet.records.rows import Cause, CheckResult
from crossvet.sandbox.pool import Sandbox
from crossvet.sandbox.program import Program, SandboxError, Stopped
from crossvet.suites.suite import CHECK_FUNCTIONS, Check

if TYPE_CHECKING:
    from crossvet.sandbox.process import JailedProcess

_CAUSES_FROM_THE_JAIL: tuple[Cause, ...] = (
    "syntax_error",
    "wrong_signature",
    "memory",
    "denied",
    "exception",
)
_SHOWN_CHARACTERS = 2000


class CodeFailed(Exception):
    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


@dataclass(frozen=True)
class Outcome:
    result: CheckResult
    cause: Cause | None


def failed(check: Check, cause: Cause, detail: str | None = None) -> Outcome:
    return _outcome(check, detail, 0, cause)


def _outcome(check: Check, got: object, earned: int, cause: Cause | None) -> Outcome:
    expectation = {key: _storable(value) for key, value in check.expectation.items()}
    shown = _storable(got)
    if len(text := json.dumps(shown)) > _SHOWN_CHARACTERS:
        shown = text[:_SHOWN_CHARACTERS] + "..."
    fields = {"assert": check.expression, **expectation, "got": shown, "status": earned}
    return Outcome(CheckResult.model_validate(fields), cause)


class Checker:
    """Checks one solution, in one jailed process for as long as that survives."""

    def __init__(
        self, sandbox: Sandbox, program: Program, code: str, function: Function, timeout: float
    ) -> None:
        self._start: Callable[[], JailedProcess] = lambda: sandbox.start(program)
        self._code = code
        self._function = function
        self._timeout = timeout
        self._process: JailedProcess | None = None
        self._fresh = True

    def compile(self) -> "JailedProcess":
        """Raises CodeFailed if the language itself does not accept the code."""
        if self._process is None:
            self._process = self._start()
            self._process.allow(self._timeout)
            self._ask(self._process, {"code": self._code, "function": self._function.name})
        assert self._process is not None
        return self._process

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.close()

    def run(self, check: Check) -> Outcome:
        self._fresh = True
        f = SimpleNamespace(
            name=self._function.name,
            args=[SimpleNamespace(name=name) for name in self._function.parameters],
            call=lambda *arguments: self._call(arguments),
        )
        try:
            got = EvalWithCompoundTypes(functions=dict(CHECK_FUNCTIONS), names={"f": f}).eval(
                check.expression
            )
            earned = points(check, got)
        except CodeFailed as failure:
            return failed(check, failure.cause, str(failure))
        except SandboxError:
            raise
        except (FeatureNotAvailable, FunctionNotDefined) as error:
            raise InputError(
                f"The check {check.expression} cannot run ({first_line(error)}). Correct the suite."
            ) from error
        except Exception as error:  # such as `f.call()[2]` on a list of two
            return failed(check, self._wrong(), f"{type(error).__name__}: {first_line(error)}")
        return _outcome(check, got, earned, None if earned == check.weight else self._wrong())

    def _wrong(self) -> Cause:
        """A check that made no call was about the function's name or parameters."""
        return "wrong_signature" if self._fresh else "wrong_result"

    def _call(self, arguments: tuple[object, ...]) -> Any:
        process = self.compile()
        fresh, self._fresh = self._fresh, False
        if fresh:
            process.allow(self._timeout)
        reply = self._ask(process, {"fresh": fresh, "arguments": encode(list(arguments))})
        try:
            return _tuples_as_lists(decode(reply["value"]))
        except (KeyError, ValueError) as error:
            raise CodeFailed("exception", "the code wrote to the sandbox's channel") from error

    def _ask(self, process: "JailedProcess", request: object) -> dict[str, Any]:
        try:
            reply = process.ask(request)
        except Stopped as stopped:
            self.close()
            raise CodeFailed(stopped.why, str(stopped)) from stopped
        if "cause" in reply:
            cause: Cause = reply["cause"] if reply["cause"] in _CAUSES_FROM_THE_JAIL else "exception"
            if cause in ("memory", "syntax_error"):
                self.close()
            raise CodeFailed(cause, str(reply.get("detail")))
        return reply


def _tuples_as_lists(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_tuples_as_lists(item) for item in value]
    if isinstance(value, dict):
        return {key: _tuples_as_lists(item) for key, item in value.items()}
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
        return {str(_storable(key, depth + 1)): _storable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(json.dumps(_storable(item, depth + 1)) for item in value)) + "}"
    return repr(value)
