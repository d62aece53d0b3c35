"""Python."""

import builtins
import platform
import re
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from crossvet.languages.language import QUOTED, Function, Language, Prose, Statement, Syntax
from crossvet.languages.python.reader import guarded, read_python
from crossvet.sandbox.program import Program, python_files

_PACKAGES = ("numpy",)


class Python(Language):
    name, title = "python", "Python"
    aliases = ("py",)
    fence_labels = ("python", "python3", "py")
    syntax = Syntax("#", "def ", ":", "")
    built_in_names = frozenset(dir(builtins))
    reflective_names = frozenset({"eval", "exec", "globals", "locals", "vars"})
    # Its lines and their indentation are part of the program.
    token = re.compile(
        rf"""\#[^\n]* | ( \"\"\".*?\"\"\" | '''.*?''' | {QUOTED} | ^[ \t]*[^\s\#"'] | \w+ | \S )""",
        re.VERBOSE | re.DOTALL | re.MULTILINE,
    )

    def read(self, text: str) -> Iterator[Statement | Prose]:
        return read_python(text)

    def guarded(self, statement: Statement) -> str:
        return guarded(statement.text)

    def runner(self) -> Program:
        return _program("runner")

    def tester(self) -> Program:
        return _program("tester")

    def returning(self, function: Function, value: object) -> str:
        names = "nan, inf = float('nan'), float('inf')"  # as repr spells them
        return f"def {function.name}({', '.join(function.parameters)}): {names}; return {value!r}"


@cache
def _program(module: str) -> Program:
    packages = [Path(spec.origin).parent for spec in map(find_spec, _PACKAGES) if spec and spec.origin]
    return Program(
        title=f"Python {platform.python_version()}",
        module=f"{__package__}.{module}",
        argv=tuple(map(str, packages)),
        readable=(
            *python_files(),
            *(f"{package}{suffix}" for package in packages for suffix in ("", ".libs")),
        ),
    )
