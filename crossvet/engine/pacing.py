"""The timing of a server's requests: waiting out a rate limit together, and ending a reply that is late."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from crossvet.errors import log

LONGEST_WAIT = 300.0
"""The longest `Retry-After` that is obeyed."""

_PATIENCE = 150.0  # quotas are by the minute, so this outlasts two
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 15.0
_SECONDS_BETWEEN_NOTES = 10.0
_WATCH_SECONDS = 0.1


class RateLimit:
    """The first worker to be refused sleeps with the lock held, so that no other sends meanwhile."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pauses = 0
        self._waited, self._next_pause = 0.0, _FIRST_PAUSE
        self._noted_at = -_SECONDS_BETWEEN_NOTES

    def wait_turn(self) -> int:
        """A ticket for `pause`."""
        with self._lock:
            return self._pauses

    def pause(self, ticket: int, asked: float | None, reason: str) -> bool:
        """False if the limit is not worth waiting for. Any pause since the ticket counts as this one."""
        with self._lock:
            if ticket != self._pauses:
                return True
            seconds = max(asked or 0, self._next_pause)
            if seconds > LONGEST_WAIT or self._waited >= _PATIENCE:
                return False
            if (
                seconds >= _SECONDS_BETWEEN_NOTES
                or time.monotonic() - self._noted_at >= _SECONDS_BETWEEN_NOTES
            ):
                log.info("Waiting %.3g s for the server's rate limit. %s", seconds, reason)
                self._noted_at = time.monotonic()
            self._waited += seconds
            self._next_pause = min(2 * self._next_pause, _LONGEST_PAUSE)
            time.sleep(seconds)
            self._pauses += 1
            return True

    def lifted(self) -> None:
        self._waited, self._next_pause = 0.0, _FIRST_PAUSE


class Deadlines:
    """An HTTP client's timeout bounds each read, so a server that trickles would never meet it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[object, tuple[socket.socket, float]] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    @contextmanager
    def cutting(self, connection: socket.socket, deadline: float) -> Iterator[None]:
        key = object()
        with self._lock:
            self._open[key] = connection, deadline
        try:
            yield
        finally:
            with self._lock:
                del self._open[key]

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            with self._lock:
                for connection, deadline in self._open.values():
                    if time.monotonic() > deadline:
                        with suppress(OSError):
                            connection.shutdown(socket.SHUT_RDWR)
