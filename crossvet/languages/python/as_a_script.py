"""Makes a fork of the sandbox's server behave as `python FILE` does, from its start to its end."""

import atexit
import gc
import os
import random
import shutil
import site
import sys
import threading
from collections.abc import Iterable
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
    _open_the_streams()
    sys.path.insert(0, str(Path.cwd()))


def _open_the_streams() -> None:
    """A stream remembers whether it can seek, which the server's /dev/null can and a child's pipe cannot."""
    kept, (_, pipe) = os.dup(1), (ends := os.pipe())
    os.dup2(pipe, 1)
    sys.stdout = open(1, "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    vars(sys).update(__stdout__=sys.stdout)
    os.dup2(kept, 1)
    for descriptor in (kept, *ends):
        os.close(descriptor)


def begin(file: str) -> None:
    sys.argv = [file]
    random.seed(0)  # so that the same answer gets the same grade


def end(names: dict[str, Any], given: int, mentioned: Iterable[str]) -> None:
    """Waits for the threads, and lets go of the program's own names, so that its buffers are written.

    The first few names were `given` to it. They stay, but for those that it may have given new values.
    """
    vars(threading)["_shutdown"]()
    atexit._run_exitfuncs()
    _flush()
    while len(names) > given:
        names.popitem()
    for name in mentioned:
        names.pop(name, None)
    gc.collect()
    _flush()


def _flush() -> None:
    for stream in (sys.stdout, sys.__stdout__):
        with suppress(ValueError, AttributeError):  # it was closed, or replaced with something else
            stream.flush()  # type: ignore[union-attr]
