"""Runs inside the sandbox: one contest program on one test's input. It never sees the expected output."""

import io
import json
import os
import sys
import threading
from contextlib import suppress
from importlib import import_module
from traceback import walk_tb
from types import ModuleType
from typing import Any

from crossvet.languages.python import as_a_script
from crossvet.languages.python.channel import cause_of, describe
from crossvet.languages.values import encode

_FILE, _REPORT = "solution.py", 3
# Answers to LiveCodeBench rely on the names that its grader gives them. Where two clash, the later wins.
_MODULES = (
    *("string", "re", "datetime", "collections", "heapq", "bisect", "copy", "math", "random", "statistics"),
    *("itertools", "functools", "operator", "io", "sys", "json"),
)
_ONLY_THEIR_NAMES = ("builtins", "typing")
_RECURSION_LIMIT = _DIGITS = 50_000

_module = ModuleType("__main__")
"""Filled in the server, since a child pays for each page of memory that it touches."""
_dumps, _loads = json.dumps, json.loads


class _NoMethod(Exception):
    pass


def preload(*package_paths: str) -> None:
    as_a_script.preload(*package_paths)
    for name in (*_MODULES, *_ONLY_THEIR_NAMES):
        exec(f"from {name} import *", vars(_module))
    vars(_module).update({name: import_module(name) for name in _MODULES}, __file__=_FILE)
    sys.modules["__main__"] = sys.modules["solution"] = _module
    sys.set_int_max_str_digits(_DIGITS)
    threading.excepthook = lambda failure: _tell_of(failure.exc_value)


def main(method: str) -> int:
    as_a_script.begin(_FILE)
    sys.setrecursionlimit(_RECURSION_LIMIT)
    names = vars(_module)
    names["__name__"], given = "solution" if method else "__main__", len(names)
    try:
        with io.FileIO(_FILE) as file:
            code = compile(file.readall(), _FILE, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        _tell({"cause": "syntax_error", "detail": describe(error)})
        return 1
    status = 0
    try:
        arguments = [_loads(line) for line in sys.stdin if line.strip()] if method else []
        exec(code, names)
        if method:
            _tell({"value": encode(_method(names, method)(*arguments))})
    except SystemExit as ending:
        status = ending.code & 0xFF if isinstance(ending.code, int) else int(ending.code is not None)
    except BaseException as error:
        status = 1
        _tell_of(error)
    as_a_script.end(names, given, code.co_names)
    return status


def _method(names: dict[str, Any], name: str) -> Any:
    """A plain function will do, as it does in LiveCodeBench."""
    if (
        found := getattr(names["Solution"](), name, None) if "Solution" in names else names.get(name)
    ) is None:
        raise _NoMethod(f"there is no Solution.{name}")
    return found


def _tell_of(error: BaseException | None) -> None:
    if error is None or isinstance(error, SystemExit):  # which only ends a thread
        return
    lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_code.co_filename == _FILE]
    error.__traceback__ = None  # its frames may hold all the memory there is
    if isinstance(error, _NoMethod):
        _tell({"cause": "wrong_signature", "detail": str(error)})
    elif lines:
        _tell({"cause": cause_of(error), "detail": f"{describe(error)}, at line {lines[-1]}"})
    else:
        cause = "wrong_signature" if isinstance(error, TypeError) else cause_of(error)
        _tell({"cause": cause, "detail": describe(error)})


def _tell(report: dict[str, Any]) -> None:
    with suppress(OSError):  # the program closed it
        unsent = memoryview(_dumps(report).encode() + b"\n")
        while unsent:
            unsent = unsent[os.write(_REPORT, unsent) :]
