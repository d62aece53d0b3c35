"""Python."""

import builtins
import re
from collections.abc import Iterator

from crossvet.languages.language import QUOTED, Function, Language, Prose, Statement, Syntax
from crossvet.languages.python.launching import PythonPackages, PythonPrograms, PythonTests, program
from crossvet.languages.python.reader import guarded, read_python
from crossvet.sandbox.program import Program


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
    packages, test_runner, program_runner = PythonPackages(), PythonTests(), PythonPrograms()
    file_suffixes = (".py",)

    def read(self, text: str) -> Iterator[Statement | Prose]:
        return read_python(text)

    def guarded(self, statement: Statement) -> str:
        return guarded(statement.text)

    def runner(self) -> Program:
        return program("runner")

    def tester(self) -> Program:
        return program("tester")

    def returning(self, function: Function, value: object) -> str:
        names = "nan, inf = float('nan'), float('inf')"  # as repr spells them
        return f"def {function.name}({', '.join(function.parameters)}): {names}; return {value!r}"
