"""An interview's output while it is being written: `FILE.partial`, under a lock."""

import glob
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from crossvet.errors import InputError
from crossvet.files import make_room_for, read_lines, write_lines, writing
from crossvet.records.ndjson import parse_row, read_rows, row_line
from crossvet.records.rows import AnswerRow

RowKey = tuple[tuple[str | None, str, str], int]


class Journal:
    """Holds the answers that a run already has. Rows that are errors are asked again."""

    def __init__(self, path: Path, kept: Iterable[AnswerRow]) -> None:
        self.path = path
        self.partial = _partial(path)
        self.lines: dict[RowKey, str] = {
            (row.question, row.sample): row_line(row) for row in kept if row.finish != "error"
        }
        write_lines(self.partial, self.lines.values())

    def append(self, rows: Sequence[AnswerRow]) -> None:
        lines = {(row.question, row.sample): row_line(row) for row in rows}
        with writing(self.partial), self.partial.open("a", encoding="utf-8", newline="\n") as file:
            file.writelines(lines.values())
        self.lines |= lines

    def finish(self, order: Iterable[RowKey]) -> None:
        write_lines(self.path, (self.lines[key] for key in order if key in self.lines))
        self.partial.unlink()


@contextmanager
def journal_at(path: Path, fingerprint: str, fresh: bool) -> Iterator[Journal]:
    with ExitStack() as stack:
        if not _lock(path, stack):
            raise InputError(f"Another process is writing {path}. Wait for it, or choose another --output.")
        yield from _open(path, [] if fresh else _earlier_rows(path, fingerprint))


@contextmanager
def journal_named(folder: Path, stem: str, fingerprint: str, fresh: bool) -> Iterator[Journal]:
    """Goes on with this run's unfinished file if there is one, and otherwise takes an unused name."""
    unfinished = [] if fresh else sorted(folder.glob(f"{glob.escape(stem)}_*.ndjson.partial"))
    for path in (partial.with_suffix("") for partial in unfinished):
        with ExitStack() as stack:
            if _lock(path, stack) and (rows := _rows_if_same_run(path, fingerprint)):
                yield from _open(path, rows)
                return
    for path in (folder / f"{stem}_{second}.ndjson" for second in count(int(time.time()))):
        with ExitStack() as stack:
            if _lock(path, stack) and not path.exists() and not _partial(path).exists():
                yield from _open(path, [])
                return


def _open(path: Path, kept: Iterable[AnswerRow]) -> Iterator[Journal]:
    journal = Journal(path, kept)
    try:
        yield journal
    finally:
        if not journal.lines:
            journal.partial.unlink(missing_ok=True)


def _partial(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


def _lock(path: Path, stack: ExitStack) -> bool:
    make_room_for(path)
    lock_file = path.with_name(f".{path.name}.lock")
    try:
        stack.enter_context(FileLock(lock_file, blocking=False))
    except Timeout:
        return False
    stack.callback(_remove, lock_file)
    return True


def _remove(lock_file: Path) -> None:
    with suppress(OSError):  # Windows cannot remove a file that is open, and does so on release
        lock_file.unlink()


def _rows_if_same_run(path: Path, fingerprint: str) -> list[AnswerRow]:
    try:
        return _earlier_rows(path, fingerprint)
    except InputError:
        return []


def _earlier_rows(path: Path, fingerprint: str) -> list[AnswerRow]:
    partial = _partial(path)
    source = partial if partial.exists() and partial.stat().st_size else path
    if not source.exists() or not source.stat().st_size:
        return []
    refusal = f"{source} holds another run. Choose another --output, or replace it with --fresh."
    try:
        if source == path:
            rows = list(read_rows(path, AnswerRow))
        else:
            # A line without its newline was torn by a kill or a full disk.
            lines = enumerate(read_lines(partial), start=1)
            rows = [parse_row(text, AnswerRow, partial, line) for line, text in lines if text.endswith("\n")]
    except InputError as error:
        raise InputError(f"{refusal}\n{error}") from error
    if any(row.run is None or row.run.fingerprint != fingerprint for row in rows):
        raise InputError(refusal)
    return rows
