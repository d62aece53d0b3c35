"""JavaScript, on Node.js."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from crossvet.errors import InputError
from crossvet.languages.javascript_names import BUILT_IN_NAMES
from crossvet.languages.javascript_reader import read_javascript
from crossvet.languages.language import Prose, Statement
from crossvet.sandbox.program import Program, interpreter_files, library_folders, require_linux

_OLDEST_NODE = 18
_HOW_TO_GET_NODE = (
    f"Install Node.js {_OLDEST_NODE} or later (`apt-get install nodejs`, "
    "`conda install -c conda-forge nodejs`, or from nodejs.org) and try again."
)
# Asked of Node itself, since the `node` on the path may be a version manager's script.
_DESCRIBE = (
    "JSON.stringify([process.execPath, parseInt(process.versions.node),"
    " require('fs').readFileSync('/proc/self/maps', 'utf8')])"
)
_DISTRIBUTIONS_MODULES = ("/usr/share/nodejs", "/usr/share/icu")


class JavaScript:
    name = "javascript"
    built_in_names = BUILT_IN_NAMES

    def read(self, text: str) -> Iterator[Statement | Prose]:
        return read_javascript(text)

    def program(self) -> Program:
        # `make install` puts a missing Node.js inside the virtual environment.
        node = shutil.which("node", path=Path(sys.prefix, "node", "bin")) or shutil.which("node")
        if node is None:
            raise InputError(f"JavaScript cannot be graded without Node.js. {_HOW_TO_GET_NODE}")
        return _program(node)


@cache
def _program(node: str) -> Program:
    require_linux()
    try:
        reply = subprocess.run([node, "-p", _DESCRIBE], capture_output=True, check=True, timeout=60).stdout
        executable, version, memory_map = json.loads(reply)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise InputError(f"{node} does not work as Node.js. {_HOW_TO_GET_NODE}") from error
    if version < _OLDEST_NODE:
        raise InputError(f"{node} is Node.js {version}. {_HOW_TO_GET_NODE}")
    runner = Path(__file__).with_name("javascript_runner.js").read_text(encoding="utf-8")
    return Program(
        title=f"Node.js {version}",
        argv=(executable, "--v8-pool-size=1", "-e", runner),
        readable=(executable, *_DISTRIBUTIONS_MODULES, *interpreter_files(library_folders(memory_map))),
        environment={"OPENSSL_CONF": "/dev/null"},
    )
