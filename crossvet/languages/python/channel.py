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
_CHUNK_BYTES = 1 << 16
# Bound now, since an answer may change these modules.
_dumps, _loads, _read, _write = json.JSONEncoder().encode, json.JSONDecoder().raw_decode, os.read, os.write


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
        self._requests: list[bytes] = []
        """Those that have come and wait their turn, the next one last."""

    def exchange(self, reply: object) -> Any:
        """Send a reply, and wait for the next request."""
        unsent = memoryview(_dumps(reply).encode() + b"\n")
        while unsent:
            unsent = unsent[_write(self._descriptor, unsent) :]
        if not self._requests:
            chunks = [_read(self._descriptor, _CHUNK_BYTES)]
            while not chunks[-1].endswith(b"\n"):
                if not chunks[-1]:
                    raise EOFError
                chunks.append(_read(self._descriptor, _CHUNK_BYTES))
            self._requests = b"".join(chunks).splitlines()[::-1]
        return _loads(self._requests.pop().decode())[0]


def load(code: CodeType | str) -> dict[str, Any]:
    """The names that the code defines. It is not `__main__`, so a main block does not run."""
    module = sys.modules["answer"] = ModuleType("answer")
    exec(code, vars(module))
    return vars(module)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")[:300]
