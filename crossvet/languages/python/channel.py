"""What Python's two runners share inside the sandbox: their imports, and their line to the host."""

import json
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from types import CodeType, ModuleType
from typing import Any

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
    # This makes each folder on the path cache its listing, which the sandbox may not read again.
    find_spec("no_such_module")
    sys.meta_path.append(_NamedPackages(package_folders))


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._requests = open(descriptor, "rb")  # noqa: SIM115
        self._dumps, self._loads, self._write = json.dumps, json.loads, os.write

    def exchange(self, reply: object) -> Any:
        """Send a reply, and wait for the next request."""
        unsent = memoryview(self._dumps(reply).encode() + b"\n")
        while unsent:
            unsent = unsent[self._write(self._descriptor, unsent) :]
        return self._loads(self._requests.readline())


def load(code: CodeType | str) -> dict[str, Any]:
    """The names that the code defines. It is not `__main__`, so a main block does not run."""
    module = sys.modules["answer"] = ModuleType("answer")
    exec(code, vars(module))
    return vars(module)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")[:300]
