"""Streams answers that are written side by side as one readable text."""

import threading
from dataclasses import dataclass, field

from crossvet.observer import Observer


@dataclass
class _Entry:
    unsent: list[str] = field(default_factory=list)
    ended: bool = False


class Transcript:
    """Shows one answer live. Its batch-mates wait their turn, so streaming never changes a batch."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._entries: dict[str, _Entry] = {}
        self._lock = threading.Lock()

    def write(self, title: str, text: str, *, last: bool = False) -> None:
        with self._lock:
            entry = self._entries.setdefault(title, _Entry([f"--- {title} ---\n"]))
            entry.unsent.append(text + "\n\n" if last else text)
            entry.ended = last
            while self._entries:
                live_title, live = next(iter(self._entries.items()))
                if piece := "".join(live.unsent):
                    self._observer.text(piece)
                live.unsent.clear()
                if not live.ended:
                    return
                del self._entries[live_title]
