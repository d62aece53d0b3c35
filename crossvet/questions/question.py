"""The extension point for a kind of question. docs/adding-a-suite.md has an example."""

import inspect
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeVar

from pydantic import TypeAdapter

from crossvet.errors import InputError, described
from crossvet.files import StrPath
from crossvet.languages.calling import Testers
from crossvet.questions.grade import Grade, expected_and_got
from crossvet.records.rows import TEXT, AnswerRow, Row
from crossvet.sandbox.pool import Sandbox
from crossvet.sandbox.program import SandboxError

Result = TypeVar("Result")


@dataclass(frozen=True)
class Trial:
    """An answer for `crossvet check` to grade. Only a solution should earn full marks."""

    kind: Literal["solution", "trivial", "mutant"]
    language: str
    answer: str
    description: str = ""
    is_quick: bool = False
    """It gets little time, since it may loop for ever, and is dropped at its first failure."""


class Question(ABC):
    """A kind of question is a subclass. It says how it is asked, and grades its own answers."""

    title: ClassVar[str] = "plain text"
    """Names the kind in messages."""
    runs_code: ClassVar[bool] = False
    """Only then is there a sandbox."""
    unused_flags: ClassVar[Collection[str]] = ()
    """The flags that make prompts and mean nothing for this kind, without their dashes."""

    name: str
    fields: Mapping[str, Any]
    """The variables of its template, which its rows also hold. It needs no template if one is `prompt`."""
    languages: Sequence[str] = (TEXT,)
    """Those that it is asked in, unless --language names others."""

    @classmethod
    def from_entry(cls, name: str, entry: Mapping[str, Any]) -> "Question":
        """From its keys in a file. Raises ValueError. For a dataclass, the keys are its fields."""
        if unknown := entry.keys() - inspect.signature(cls).parameters.keys():
            raise ValueError(f"unknown key '{min(map(str, unknown))}'. Correct or remove it.")
        return TypeAdapter(cls).validate_python({**entry, "name": name})

    @abstractmethod
    def grade(self, answer: AnswerRow, grader: "Grader") -> Grade:
        """Any thread may call it. An exception makes the row an error, which is in no score."""

    def template(self, asked: StrPath | None) -> StrPath | None:
        """The template to fill in, given --template."""
        return asked or (None if "prompt" in self.fields else "chat")

    def accepts(self, language: str) -> bool:
        return language in self.languages

    def mismatch(self, row: Row) -> str | None:
        """Why the row cannot belong to this question, as the rest of a sentence that starts with its name."""
        if self.accepts(row.language):
            return None
        return f"is {self.title}, whose language is {' or '.join(self.languages)}. Correct the language"

    def trials(self) -> Iterable[Trial]:
        return ()

    def failed_checks(self, grade: Grade) -> Iterable[str]:
        """A phrase for each check that lost points, for `crossvet check`."""
        return (
            f"{check['assert']} {expected_and_got(check)}" for check in grade.checks if not check["status"]
        )


class Grader:
    """What the threads that grade one file share: the flags, the sandbox and the work already done."""

    def __init__(
        self, sandbox: Sandbox, timeout: float | None, stopcomment: bool = False, fail_fast: bool = False
    ) -> None:
        """With `fail_fast`, a question's checks end at the first failure, so its points mean nothing."""
        self.sandbox, self.testers = sandbox, Testers(sandbox)
        self.timeout, self.stopcomment, self.fail_fast = timeout, stopcomment, fail_fast
        self._questions: dict[int, Question] = {}
        self._known: dict[Hashable, Any] = {}
        self._running: dict[Hashable, threading.Lock] = {}

    def grade(self, answer: AnswerRow, question: Question) -> Grade:
        try:
            grade = Grade.of_failure(answer) or question.grade(answer, self)
            if not isinstance(grade, Grade):
                raise TypeError(f"it returned {type(grade).__name__}, not a Grade")
        except InputError as error:
            return Grade("ERROR", error=str(error) or "The question could not be graded.")
        except SandboxError as error:
            return Grade("ERROR", error=f"The sandbox failed: {error}. Run the same command again.")
        except Exception as error:
            if (module := type(question).__module__).startswith("crossvet."):
                raise
            fault = f"{module}.{type(question).__name__} could not grade an answer ({described(error)})"
            return Grade("ERROR", error=f"{fault}. Tell its author.")
        return grade

    def once(self, question: Question, key: Hashable, work: Callable[[], Result]) -> Result:
        """Does the work for this question and key on one thread, and remembers the result."""
        self._questions[id(question)] = question  # so that its id is never another's
        key = id(question), key
        with self._running.setdefault(key, threading.Lock()):
            if key not in self._known:
                self._known[key] = work()
        self._running.pop(key, None)
        result: Result = self._known[key]
        return result
