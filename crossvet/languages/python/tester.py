"""Runs a suite's tests, for one answer after another, in a sandbox where no answer's code comes.

A request holds `tests`, `helpers` and `function`. Each call of that function then goes to the host as
`arguments`, and `value` or `abort` comes back. Or it holds `reference` and `cases`, whose results are judged.
The last reply is empty if all is well, and otherwise holds `failed`.
"""

import json
import random
import reprlib
import traceback
from functools import lru_cache
from types import CodeType
from typing import Any

from crossvet.languages.python import oracles as python_oracles
from crossvet.languages.python.channel import Channel, describe, load, preload
from crossvet.languages.values import decode, encode

__all__ = ["preload", "serve"]


class _Aborted(BaseException):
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
            failure = _run_tests(request, channel) if "tests" in request else _judge(request)
        except _Aborted:
            reply = {}
        except Exception as error:  # the suite's own code is at fault
            reply = {"broken": describe(error)}
        else:
            reply = {"failed": failure} if failure else {}


def _run_tests(request: dict[str, Any], channel: Channel) -> str | None:
    called = False

    def proxy(*arguments: object) -> Any:
        nonlocal called
        called = True
        reply = channel.exchange({"arguments": encode(list(arguments))})
        if "abort" in reply:
            raise _Aborted
        return decode(reply["value"])

    names = load(_compiled(request["helpers"], "helpers.py"))
    names[request["function"]] = proxy
    random.seed(0)  # some tests draw their inputs
    try:
        exec(_compiled(request["tests"], "tests.py"), names)
    except Exception as error:
        if not called:
            raise
        frames = traceback.walk_tb(error.__traceback__)
        line = [number for frame, number in frames if frame.f_code.co_filename == "tests.py"][-1]
        source = request["tests"].split("\n")[line - 1].strip()[:300]
        return str(source) if isinstance(error, AssertionError) else f"{describe(error)}, at {source}"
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
