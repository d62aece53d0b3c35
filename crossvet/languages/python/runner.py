"""Runs inside the sandbox: loads an answer's code and calls its function. It never sees an expected value.

The first request holds `code` and `function`. A later one holds one of these, and gets that reply:

    arguments, fresh    value           one call, after loading the code anew if `fresh`
    cases, is_json      (nothing)       lists of arguments to keep, as JSON text
    run, seconds_each   fingerprints    of the results for up to this many more of the cases
    show                values          of some of that run's results, by position, as JSON texts

Any of them may get `cause`, `detail` and `raised` instead.
"""

import json
import marshal
import socket
from _blake2 import blake2b
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from signal import ITIMER_PROF, setitimer
from types import CodeType
from typing import Any

from crossvet.languages.python import channel as python_channel
from crossvet.languages.python.channel import Channel, cause_of, describe, load
from crossvet.languages.values import decode, encode

_HELD_BYTES = 2 << 20
_SLICE = 4096
_WARM_UPS = 10
_WARM_UP = rb"""{"code": "from typing import List\ndef f(x: List[int]): return x", "function": "f"}
{"arguments": [[1, 0.5, "a", {"dict": []}, {"tuple": []}]]}
"""


class _WrongArguments(TypeError):
    pass


class _Answer:
    def __init__(self, code: CodeType, name: str) -> None:
        self._code, self._name = code, name
        self._function: Any = None
        self._cases: Iterator[list[Any]] = iter(())
        self._results: list[Any] = []

    def handle(self, request: dict[str, Any]) -> dict[str, Any]:
        if request.get("fresh") or self._function is None:
            self._function = None
            self._function = load(self._code)[self._name]
        if "arguments" in request:
            return {"value": encode(self._call(decode(request["arguments"])))}
        if "cases" in request:
            cases = json.loads(request["cases"])
            self._cases = iter(cases if request["is_json"] else decode(cases))
            return {}
        if "run" in request:
            return {"fingerprints": list(self._run(request["run"], request["seconds_each"]))}
        return {"values": [json.dumps(encode(self._results[position])) for position in request["show"]]}

    def raised(self, error: BaseException) -> list[str] | None:
        """The names of the error's classes, if the function itself chose to raise it."""
        is_chosen = isinstance(error, Exception) and not isinstance(error, _WrongArguments | MemoryError)
        return [kind.__name__ for kind in type(error).__mro__] if is_chosen and self._function else None

    def _call(self, arguments: list[Any]) -> Any:
        try:
            return self._function(*arguments)
        except TypeError as error:
            # With no frame below this one, it came from binding the arguments.
            if error.__traceback__ and not error.__traceback__.tb_next:
                raise _WrongArguments(error) from None
            raise

    def _run(self, count: int, seconds_each: float) -> Iterator[str]:
        """A result may have a million items. A fingerprint spares encoding one that is exactly right."""
        self._results, held = [], 0
        for arguments in islice(self._cases, count):
            setitimer(ITIMER_PROF, seconds_each)  # it ends the process
            self._results.append(result := self._call(arguments))
            setitimer(ITIMER_PROF, 0)
            # A long list goes in slices, so that it is never in memory twice.
            is_long = type(result) is list and len(result) > _SLICE
            parts = (
                (result[start : start + _SLICE] for start in range(0, len(result), _SLICE))
                if is_long
                else [result]
            )
            fingerprint = blake2b(digest_size=8, person=b"long" if is_long else b"")
            try:
                for part in parts:
                    data = marshal.dumps(part, 2)  # this version does not depend on which objects are shared
                    fingerprint.update(data)
                    held += len(data)
            except ValueError:
                yield ""
            else:
                yield fingerprint.hexdigest()
            if held > _HELD_BYTES:
                return


def preload(*package_folders: str) -> None:
    python_channel.preload(*package_folders)
    # What Python sets up on first use is then done once, and not in each child.
    for _ in range(_WARM_UPS):
        ours, theirs = socket.socketpair()
        with ours, theirs, suppress(EOFError):
            ours.sendall(_WARM_UP)
            ours.shutdown(socket.SHUT_WR)
            serve(theirs.fileno())


def serve(descriptor: int) -> None:
    channel = Channel(descriptor)
    setup = channel.exchange({})
    try:
        answer = _Answer(compile(setup["code"], "answer.py", "exec", dont_inherit=True), setup["function"])
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        channel.exchange({"cause": "syntax_error", "detail": describe(error)})
        return
    reply: dict[str, Any] = {}
    while True:
        request = channel.exchange(reply)
        try:
            reply = answer.handle(request)
        except BaseException as error:
            error.__traceback__ = None  # its frames may hold all the memory there is
            reply = {
                "cause": "wrong_signature" if isinstance(error, _WrongArguments) else cause_of(error),
                "detail": describe(error).replace("_WrongArguments", "TypeError"),
                "raised": answer.raised(error),
            }
