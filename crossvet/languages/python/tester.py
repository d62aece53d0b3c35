"""Runs a suite's tests, for one answer after another, in a sandbox where no answer's code comes.

A request holds `tests`, `helpers`, `function` and `foreseen`. A call of that function then goes to the host
as `arguments`, and `abort` or `values` comes back: its result, and perhaps those of the next foreseen calls.
Or it holds `reference` and `cases`, whose results are judged. The last reply is empty if all is well, and
otherwise holds `failed`, or `unforeseen` if the tests made some other call than the one foreseen.

With `tells_the_call`, a failure also gives the last call's arguments and result.
With `rehearse` in place of `foreseen`, the reply holds the `calls` to foresee, as JSON texts.
"""

import json
import random
import re
import reprlib
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any

from crossvet.languages.python import oracles as python_oracles
from crossvet.languages.python.channel import Channel, brief, describe, load, preload
from crossvet.languages.values import decode, encode

__all__ = ["preload", "serve"]

_ASSERT = re.compile(r"^([ \t]*)assert\b", re.MULTILINE)
_REHEARSED_BYTES = 128 << 10


class _Aborted(BaseException):
    pass


class _NoResult(BaseException):
    pass


@lru_cache(1024)
def _compiled(source: str, name: str) -> CodeType:
    return compile(source, name, "exec", dont_inherit=True)


def serve(descriptor: int) -> None:
    channel = Channel(descriptor)
    reply: dict[str, Any] = {}
    while True:
        request = channel.exchange(reply)
        try:
            if "rehearse" in request:
                reply = {"calls": _rehearse(request)}
            elif "tests" in request:
                proxy = _Proxy(channel, request["foreseen"])
                failure = _run_tests(request, proxy)
                reply = {"unforeseen": True} if proxy.has_strayed else _verdict(failure)
            else:
                reply = _verdict(_judge(request))
        except Exception as error:  # the suite's own code is at fault
            reply = {"broken": describe(error)}


def _verdict(failure: str | None) -> dict[str, Any]:
    return {"failed": failure} if failure else {}


class _Proxy:
    """Stands in the tests for the answer's function."""

    def __init__(self, channel: Channel, foreseen: list[str]) -> None:
        self._channel, self._foreseen = channel, deque(foreseen)
        self._results: deque[Any] = deque()
        self.was_called = self.has_strayed = False
        self._last: tuple[dict[str, Any], Any] | None = None

    @property
    def last_call(self) -> str:
        if self._last is None:
            return "no call returned"
        arguments, result = (decode(each) for each in (self._last[0]["arguments"], self._last[1]))
        return f"the arguments {brief(tuple(arguments))} gave {brief(result)}"

    def call(self, *arguments: object) -> Any:
        self.was_called = True
        call = _call_of(arguments)
        # As text, since 1, 1.0 and True are equal. It is remembered, since tests may catch anything.
        if self.has_strayed or (self._foreseen and self._foreseen.popleft() != json.dumps(call)):
            self.has_strayed = True
            raise _Aborted
        if not self._results:
            if "abort" in (reply := self._channel.exchange(call)):
                raise _Aborted
            self._results += reply["values"]
        self._last = call, self._results.popleft()
        return decode(self._last[1])


def _call_of(arguments: tuple[object, ...]) -> dict[str, Any]:
    return {"arguments": encode(list(arguments))}


def _names_for_tests(request: dict[str, Any], function: Callable[..., object]) -> dict[str, Any]:
    names = load(_compiled(request["helpers"], "helpers.py"))
    names[request["function"]] = function
    random.seed(0)  # some tests draw their inputs
    return names


def _rehearse(request: dict[str, Any]) -> list[str]:
    """Runs the tests with no answer. No result is needed: a call ends its `assert`, or the rehearsal."""
    calls: list[str] = []
    room = _REHEARSED_BYTES

    def record(*arguments: object) -> None:
        nonlocal room
        call = json.dumps(_call_of(arguments))
        if (room := room - len(call)) < 0:
            raise _Aborted
        calls.append(call)
        raise _NoResult

    with suppress(BaseException):  # a fault of the tests will show when they are run
        names = _names_for_tests(request, record)
        names["_rehearsing"] = suppress(_NoResult)
        exec(_ASSERT.sub(r"\1with _rehearsing:", request["tests"]), names)
    return calls


def _run_tests(request: dict[str, Any], proxy: _Proxy) -> str | None:
    names = _names_for_tests(request, proxy.call)
    try:
        exec(_compiled(request["tests"], "tests.py"), names)
    except _Aborted:
        pass
    except Exception as error:
        if not proxy.was_called:
            raise
        frames = traceback.walk_tb(error.__traceback__)
        line = [number for frame, number in frames if frame.f_code.co_filename == "tests.py"][-1]
        source = request["tests"].split("\n")[line - 1].strip()[:300]
        failure = str(source) if isinstance(error, AssertionError) else f"{describe(error)}, at {source}"
        return f"{failure}, where {proxy.last_call}" if request.get("tells_the_call") else failure
    if not proxy.was_called:
        raise ValueError("they never call the function")
    return None


def _judge(request: dict[str, Any]) -> str | None:
    reference = load(_compiled(request["reference"], "reference.py"))[request["function"]]
    accepts = getattr(python_oracles, request["oracle"] or "equal")
    for text, got_text in request["cases"]:
        # Twice, since the reference may change its arguments.
        arguments, spare = (
            json.loads(text) if request["is_json"] else decode(json.loads(text)) for _ in range(2)
        )
        expected = reference(*spare)
        try:
            got = decode(json.loads(got_text))
            if not accepts(got, expected, arguments, request["tolerance"]):
                return f"{_brief(arguments)} gave {_brief(got)}, not {_brief(expected)}"
        except (TypeError, ValueError, ArithmeticError, RecursionError):
            return f"{_brief(arguments)} gave a value that is nothing like {_brief(expected)}"
    return None


def _brief(value: object) -> str:
    try:
        return reprlib.repr(value)
    except ValueError:
        return "a huge number"
