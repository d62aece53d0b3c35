"""Writes files whole or not at all."""

import gzip
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from crossvet.errors import CrossvetError, InputError
from crossvet.files.json_text import digest


def make_room_for(path: Path) -> None:
    """Refuse an output that cannot be written, before any work is spent on it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path.parent}: {error.strerror}. Choose another --output.") from error
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file. Give --output a file's name.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path.parent} is read-only. Choose another place with --output.")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CrossvetError(
            f"{path}: cannot write ({error.strerror}). Free some space or choose another --output."
        ) from error


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[TextIO]:
    """A file that takes the place of `path` in one step, and only if it is written to the end.

    A `durable` one is on the disk by then, for a caller that is about to remove the only other copy.
    """
    make_room_for(path)
    scratch = path.with_name(f".{digest(path.name)}.{os.urandom(8).hex()}.tmp")
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with writing(path):
            with opener(scratch, "wt", encoding="utf-8", newline="\n") as file:
                yield file
            if durable:
                with scratch.open("r+b") as written:
                    os.fsync(written)
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def remove_scratch_files(path: Path) -> None:
    """Those of writers that were killed. Only the holder of the file's lock can know that they were."""
    for scratch in path.parent.glob(f".{digest(path.name)}.*.tmp"):
        scratch.unlink(missing_ok=True)


def write_lines(path: Path, lines: Iterable[str], durable: bool = False) -> None:
    with replacing(path, durable) as file:
        file.writelines(lines)
