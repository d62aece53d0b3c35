"""Makes a fork of the sandbox's server behave as `python FILE` does, from its start to its end."""

import atexit
import gc
import os
import random
import shutil
import site
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from crossvet.languages.python import channel


def preload(*package_paths: str) -> None:
    channel.preload(*package_paths)
    site.setquit()
    # The sandbox lets nothing set a file's mode or times, and a copy should not fail for that.
    vars(shutil).update(dict.fromkeys(("copymode", "copystat"), lambda *_, **__: None))
    for name in os.environ.pop("PRELOAD", "").split():
        try:
            import_module(name)
        except Exception as error:
            raise ValueError(f"{name} cannot be imported in it ({channel.describe(error)})") from error
    atexit._clear()


def begin(file: str) -> None:
    """The server's streams remember what they were opened on."""
    sys.stdin = open(0, encoding="utf-8", newline="\n", closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", 1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
    vars(sys).update(__stdin__=sys.stdin, __stdout__=sys.stdout, __stderr__=sys.stderr)
    sys.argv = [file]
    sys.path.insert(0, str(Path.cwd()))
    random.seed(0)  # so that the same answer gets the same grade


def end(names: dict[str, Any]) -> None:
    """Waits for the threads, and lets go of the program's names, so that its own buffers are written."""
    vars(threading)["_shutdown"]()
    atexit._run_exitfuncs()
    _flush()
    for name in reversed(list(names)):
        names.pop(name, None)
    gc.collect()
    _flush()


def _flush() -> None:
    for stream in (sys.stdout, sys.__stdout__):
        with suppress(ValueError, AttributeError):  # it was closed, or replaced with something else
            stream.flush()  # type: ignore[union-attr]
