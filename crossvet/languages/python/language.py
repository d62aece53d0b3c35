"""Python."""

import builtins
import platform
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from crossvet.languages.language import Function, Prose, Role, Statement
from crossvet.languages.python.reader import read_python
from crossvet.sandbox.program import MEMORY_BYTES, Program, python_files

_PACKAGES = ("numpy",)


class Python:
    name = "python"
    built_in_names = frozenset(dir(builtins))

    def read(self, text: str) -> Iterator[Statement | Prose]:
        return read_python(text)

    def program(self, role: Role = "answer") -> Program:
        return _program(role)

    def returning(self, function: Function, value: object) -> str:
        return f"def {function.name}({', '.join(function.parameters)}): return {value!r}"


@cache
def _program(role: Role) -> Program:
    packages = [Path(spec.origin).parent for spec in map(find_spec, _PACKAGES) if spec and spec.origin]
    return Program(
        title=f"Python {platform.python_version()}",
        module=f"{__package__}.tester" if role == "tests" else f"{__package__}.runner",
        memory_bytes=MEMORY_BYTES * (4 if role == "large answer" else 1),
        argv=tuple(map(str, packages)),
        readable=(
            *python_files(),
            *(f"{package}{suffix}" for package in packages for suffix in ("", ".libs")),
        ),
    )
