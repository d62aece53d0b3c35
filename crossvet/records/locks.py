"""One writer for each output. The system drops a lock with its process, so a kill leaves none behind."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from crossvet.errors import InputError
from crossvet.files import make_room_for, remove_scratch_files, writing


def try_lock(path: Path, stack: ExitStack) -> bool:
    make_room_for(path)
    lock_file = path.with_name(f".{path.name}.lock")
    with writing(path), suppress(Timeout):
        stack.enter_context(FileLock(lock_file, blocking=False))
        stack.callback(_remove, lock_file)
        remove_scratch_files(path)
        return True
    return False


@contextmanager
def locked(path: Path, shown: object = None) -> Iterator[None]:
    with ExitStack() as stack:
        if not try_lock(path, stack):
            raise InputError(
                f"Another process is writing {shown or path}. Wait for it, or choose another --output."
            )
        yield


def _remove(lock_file: Path) -> None:
    with suppress(OSError):  # Windows cannot remove a file that is open, and does so on release
        lock_file.unlink()
