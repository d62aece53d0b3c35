"""What Python's runners share inside the sandbox: their imports, and their line to the host."""

import errno
import json
import os
import sys
from collections.abc import Iterator, Sequence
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
        self._descriptions = [folder for folder in folders if folder.endswith(".dist-info")]
        places = (os.path.split(folder) for folder in folders if folder not in self._descriptions)
        parents = {name.partition(".")[0]: parent for parent, name in places}
        self._specs = {name: PathFinder.find_spec(name, [parent]) for name, parent in parents.items()}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return self._specs.get(name)

    def find_distributions(self, context: Any) -> Iterator[object]:
        """Many packages look up their own version, and pytest its plugins."""
        from importlib.metadata import Distribution

        def plain(name: str) -> str:
            return name.lower().replace("-", "_").replace(".", "_")

        for folder in self._descriptions:
            if not context.name or plain(context.name) == plain(folder.rpartition("/")[2].partition("-")[0]):
                yield Distribution.at(folder)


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


def brief(value: object) -> str:
    try:
        text = repr(value)
    except Exception:
        return f"<{type(value).__name__}>"
    return text if len(text) <= 300 else f"{text[:300]}..."


def cause_of(error: BaseException) -> str:
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.EFBIG):
        return "memory"
    is_denied = isinstance(error, PermissionError) or getattr(error, "errno", None) == errno.EROFS
    return "denied" if is_denied else "exception"
