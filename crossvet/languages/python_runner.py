"""Runs inside the jail: loads Python code and calls its function. It never sees an expected value.

The first request holds `code` and `function`. Each later one holds `arguments`, and `fresh` to load the
code anew. A reply is empty, or holds `value`, or `cause` and `detail`.
"""

import json
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from crossvet.languages.values import decode, encode

_OFTEN_IMPORTED = ("collections", "functools", "itertools", "math", "re", "string", "typing")


class _NamedPackages:
    """Finds the permitted packages, without putting all of site-packages on the path."""

    def __init__(self, folders: Sequence[str]) -> None:
        self._specs = {
            name: PathFinder.find_spec(name, [parent]) for parent, name in map(os.path.split, folders)
        }

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return self._specs.get(name)


def preload(*package_folders: str) -> None:
    for name in _OFTEN_IMPORTED:
        import_module(name)
    # This makes each folder on the path cache its listing, which the jail may not read again.
    find_spec("no_such_module")
    sys.meta_path.append(_NamedPackages(package_folders))


def serve(channel: int) -> None:
    requests, replies = open(channel, "rb"), open(channel, "wb", closefd=False)  # noqa: SIM115
    dumps, loads = json.dumps, json.loads

    def reply(message: str) -> None:
        replies.write(message.encode() + b"\n")
        replies.flush()

    reply("{}")
    setup = loads(requests.readline())
    try:
        code = compile(setup["code"], "answer.py", "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        return reply(dumps({"cause": "syntax_error", "detail": _describe(error)}))
    reply("{}")

    function: Any = None
    for request in map(loads, requests):
        called = False
        try:
            if request["fresh"] or function is None:
                module = sys.modules["answer"] = ModuleType("answer")
                exec(code, vars(module))
                function = vars(module)[setup["function"]]
            called = True
            message = dumps({"value": encode(function(*decode(request["arguments"])))})
        except BaseException as error:
            cause = _cause(error, called)
            error.__traceback__ = None  # its frames may hold all the memory there is
            message = dumps({"cause": cause, "detail": _describe(error)})
        reply(message)
    return None


def _cause(error: BaseException, called: bool) -> str:
    if isinstance(error, MemoryError):
        return "memory"
    if isinstance(error, PermissionError):
        return "denied"
    # An error with no frame below this module's came from binding the arguments.
    if called and isinstance(error, TypeError) and error.__traceback__ and not error.__traceback__.tb_next:
        return "wrong_signature"
    return "exception"


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")[:300]
