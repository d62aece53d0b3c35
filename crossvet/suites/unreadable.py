"""A question that cannot be read. It stops every command but `check`, which goes on to the others."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from crossvet.errors import InputError
from crossvet.questions.grade import Grade
from crossvet.questions.question import Grader, Question
from crossvet.records.rows import AnswerRow

# Not an argument, since a loader's signature is public.
_IS_TOLERATED = ContextVar("is_tolerated", default=False)


class Unreadable(Question):
    def __init__(self, name: str, error: InputError) -> None:
        self.name, self.fields, self.error = name, {}, error

    def grade(self, answer: AnswerRow, grader: Grader) -> Grade:
        raise self.error


def refuse(name: str, error: InputError) -> Unreadable:
    """Raises the error, except inside `tolerating_unreadable`."""
    if not _IS_TOLERATED.get():
        raise error
    return Unreadable(str(name), error)


@contextmanager
def tolerating_unreadable() -> Iterator[None]:
    token = _IS_TOLERATED.set(True)
    try:
        yield
    finally:
        _IS_TOLERATED.reset(token)
