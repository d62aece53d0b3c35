"""Python."""

import builtins
import platform
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from crossvet.languages.language import Prose, Statement
from crossvet.languages.python_reader import read_python
from crossvet.sandbox.program import Program, interpreter_files, library_folders, require_linux

_PACKAGES = ("numpy",)


class Python:
    name = "python"
    built_in_names = frozenset(dir(builtins))

    def read(self, text: str) -> Iterator[Statement | Prose]:
        return read_python(text)

    def program(self) -> Program:
        return _program()


@cache
def _program() -> Program:
    require_linux()
    base = {"base": sys.base_prefix, "platbase": sys.base_exec_prefix}
    standard_library = {
        str(entry)
        for folder in {sysconfig.get_path(name, vars=base) for name in ("stdlib", "platstdlib")}
        for entry in Path(folder).iterdir()
        if not entry.name.endswith("-packages")
    }
    packages = [Path(spec.origin).parent for spec in map(find_spec, _PACKAGES) if spec and spec.origin]
    memory_map = Path("/proc/self/maps")
    # Only the C library's folder: this process has loaded whatever its user's program needed.
    libc = [
        line for line in memory_map.read_text().splitlines() if "/libc" in line and "-packages" not in line
    ]
    libraries = {*library_folders("\n".join(libc)), Path(sys.base_prefix, "lib")}
    return Program(
        title=f"Python {platform.python_version()}",
        module="crossvet.languages.python_runner",
        argv=tuple(map(str, packages)),
        readable=(
            *sorted(standard_library),
            *(f"{package}{suffix}" for package in packages for suffix in ("", ".libs")),
            *interpreter_files(libraries),
        ),
    )
