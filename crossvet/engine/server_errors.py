"""Reads a server's error, in any of the shapes that servers give them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from crossvet.errors import CrossvetError
from crossvet.records.rows import Failure


@dataclass(frozen=True)
class Complaint:
    message: str
    status: int | None = None
    """The HTTP status that the error itself names, as one inside a stream may."""
    fields: tuple[str, ...] = ()
    """The request's fields that it points to."""

    @classmethod
    def read(cls, body: bytes) -> "Complaint":
        with suppress(ValueError, RecursionError):
            document = json.loads(body)
            return cls.within(document) or cls._of(document)
        return cls(body.decode(errors="replace"))

    @classmethod
    def within(cls, document: Any) -> "Complaint | None":
        """The error in a reply that came with a status of success."""
        if isinstance(document, list) and document:
            document = document[0]
        if not isinstance(document, dict):
            return None
        if "error" in (document.get("object"), document.get("type")) and not document.get("error"):
            return cls._of(document)
        choices = document.get("choices")
        places = [document, *(choices if isinstance(choices, list) else ())]
        places += [
            each.get(key) for each in places[1:] if isinstance(each, dict) for key in ("message", "delta")
        ]
        errors = (each.get("error") or each.get("errors") for each in places if isinstance(each, dict))
        return next((cls._of(error) for error in errors if error), None)

    @classmethod
    def _of(cls, error: Any) -> "Complaint":
        code = error.get("code") if isinstance(error, dict) else None
        status = int(str(code)) if re.fullmatch(r"[45]\d\d", str(code)) else None
        parts = list(_parts(error))
        message = "; ".join(text for text, _ in parts) or json.dumps(error)
        return cls(message, status, tuple(field for _, field in parts if field))


def _parts(error: Any) -> Iterator[tuple[str, str | None]]:
    """Each message, with the field that it is about. FastAPI's servers send a list of them."""
    if isinstance(error, str):
        yield error, None
    elif isinstance(error, list):
        yield from (part for each in error for part in _parts(each))
    elif isinstance(error, dict):
        place = error.get("loc")
        names = [each for each in place if each != "body"] if isinstance(place, list) else []
        field = next((each for each in (error.get("param"), *names) if isinstance(each, str)), None)
        for text, inner in _parts(error.get("message") or error.get("msg") or error.get("detail")):
            yield (f"{field}: {text}" if names else text), inner or field


class RequestFailed(Exception):
    """One request failed. Others may not."""

    def __init__(
        self,
        message: str,
        retryable: bool,
        wait: float | None = None,
        unreachable: bool = False,
        complaint: Complaint | None = None,
    ) -> None:
        """`complaint` is there if the server refused, and has the status."""
        super().__init__(message)
        self.failure = Failure(message=message, retryable=retryable)
        self.wait = wait
        self.unreachable = unreachable
        self.complaint = complaint

    @property
    def is_rate_limit(self) -> bool:
        return self.complaint is not None and self.complaint.status in (429, 529)  # 529 is "overloaded"


class RefusedRepeatedly(CrossvetError):
    """A server refuses the run's settings, and would refuse every other prompt too."""
