"""JavaScript, on Node.js."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from crossvet.errors import InputError
from crossvet.languages.javascript.names import BUILT_IN_NAMES
from crossvet.languages.javascript.reader import read_javascript
from crossvet.languages.language import Language, Prose, Statement
from crossvet.sandbox.program import Program, interpreter_files, library_folders

_OLDEST_NODE = 18
_HOW_TO_GET_NODE = (
    f"Install Node.js {_OLDEST_NODE} or later (`apt-get install nodejs`, "
    "`conda install -c conda-forge nodejs`, or from nodejs.org) and try again."
)
# Asked of Node itself, since the `node` on the path may be a version manager's script.
_DESCRIBE = (
    "JSON.stringify([process.execPath, process.versions.node, process.platform === 'linux'"
    " ? require('fs').readFileSync('/proc/self/maps', 'utf8')"
    " : process.report.getReport().sharedObjects.join('\\n')])"
)
_DISTRIBUTIONS_MODULES = ("/usr/share/nodejs", "/usr/share/icu")


class JavaScript(Language):
    name, title = "javascript", "JavaScript"
    aliases = ("js",)
    built_in_names = BUILT_IN_NAMES
    reflective_names = frozenset({"eval", "global", "globalThis"})
    declaration = re.compile(r"^(?:const|let|var|function) ([\w$]+)", re.MULTILINE)
    any_function = r"\bfunction\b[ \w$*]{0,80}\(|=>"

    def read(self, text: str) -> Iterator[Statement | Prose]:
        return read_javascript(text)

    def guarded(self, statement: Statement) -> str:
        """`var`, since any other declaration would end with the block."""
        if re.match(r"(?:async|class|function)\b", statement.text):
            return statement.text
        hoisted = re.sub(
            r"(?m)^(?:const|let)\b", "var", statement.text, count=0 if statement.is_import else 1
        )
        return f"try {{\n{hoisted if statement.binds else statement.text}\n}} catch {{}}"

    def task_function(self, prompt: str, entry_point: str) -> str:
        """The prompt's own name counts, since HumanEvalPack misspells one entry_point."""
        return str([entry_point, *self.declaration.findall(prompt)][-1])

    def runner(self) -> Program:
        return _program(_find_node(os.environ.get("PATH"), sys.prefix), "runner.js")

    def tester(self) -> Program:
        return _program(_find_node(os.environ.get("PATH"), sys.prefix), "tester.js")


@cache
def _find_node(search_path: str | None, prefix: str) -> tuple[str, str, str]:
    """Its executable, its version and the libraries that it loads."""
    # `make install` puts a missing Node.js inside the virtual environment.
    node = shutil.which("node", path=Path(prefix, "node", "bin")) or shutil.which("node", path=search_path)
    if node is None:
        raise InputError(f"JavaScript cannot be graded without Node.js. {_HOW_TO_GET_NODE}")
    try:
        reply = subprocess.run([node, "-p", _DESCRIBE], capture_output=True, check=True, timeout=60).stdout
        executable, version, libraries = json.loads(reply)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise InputError(f"{node} does not work as Node.js. {_HOW_TO_GET_NODE}") from error
    if int(version.partition(".")[0]) < _OLDEST_NODE:
        raise InputError(f"{node} is Node.js {version}. {_HOW_TO_GET_NODE}")
    return executable, version, libraries


@cache
def _program(node: tuple[str, str, str], own: str) -> Program:
    executable, version, libraries = node
    parts = (Path(__file__).with_name(name) for name in ("channel.js", own))
    # One function, so that an answer cannot see the runner's names.
    script = "(() => {{\n{}{}}})();".format(*(part.read_text(encoding="utf-8") for part in parts))
    return Program(
        title=f"Node.js {version}",
        argv=(executable, "--v8-pool-size=1", "-e", script),
        readable=(executable, *_DISTRIBUTIONS_MODULES, *interpreter_files(library_folders(libraries))),
        environment={"OPENSSL_CONF": "/dev/null"},
    )
