"""A file of problems, which may take gigabytes. Only one problem's tests are in memory at a time."""

import hashlib
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile, gettempdir
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, field_validator

from crossvet.errors import InputError
from crossvet.files import limits, parse_json, reading, validating, writing
from crossvet.questions.contest import ContestTest
from crossvet.suites.livecodebench.packed_tests import check_the_start, unpacked

_LARGE_BYTES = 8_000_000
_ONE_AT_A_TIME = threading.Lock()  # since a large problem takes several times its size while it is unpacked


class _Test(BaseModel, defer_build=True):
    input: str
    output: str


class Problem(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    question_id: str = Field(min_length=1)
    question_content: str
    question_title: str | None = None
    starter_code: str | None = None
    contest_date: datetime | None = None
    difficulty: str | None = None
    platform: str | None = None
    public_test_cases: Any = None
    private_test_cases: Any = None
    metadata: dict[str, Any] = {}

    @field_validator("metadata", mode="before")
    @classmethod
    def _may_be_json_text(cls, given: object) -> object:
        return (parse_json(given, "'metadata'") if isinstance(given, str) and given.strip() else given) or {}

    @property
    def method(self) -> str | None:
        return str(name) if (name := self.metadata.get("func_name")) else None


@dataclass
class StoredProblem:
    """Where a problem's line lies."""

    place: str
    path: Path
    offset: int
    size: int
    checksum: bytes
    keeps_alive: object = field(default=None, repr=False)
    """The unpacked copy that `path` leads to, which lasts as long as any of its problems."""
    line: bytes | None = None

    def __getstate__(self) -> dict[str, object]:
        """It takes its line along to a cluster's node, which need not have the file."""
        return {**vars(self), "keeps_alive": None, "line": self._line()}

    def tests(self) -> Iterator[ContestTest]:
        """Raises InputError before the first if any cannot be read, so that no answer is scored by half."""
        with _ONE_AT_A_TIME if self.size > _LARGE_BYTES else nullcontext():
            problem = _problem(self._line().decode(), self.place)
            tests = deque(
                ContestTest(test.input, test.output, is_public)
                for is_public, key in ((True, "public_test_cases"), (False, "private_test_cases"))
                for test in _tests(vars(problem).pop(key), f"{self.place}: '{key}'")
            )
        return (tests.popleft() for _ in range(len(tests)))

    def _line(self) -> bytes:
        if self.line is not None:
            return self.line
        with reading(self.path) as file:
            file.seek(self.offset)
            line = file.read(self.size)
        if _checksum(line) != self.checksum:
            raise InputError(f"{self.place} changed while it was in use. Run the same command again.")
        return line


def stored_problems(file: Path) -> Iterator[tuple[StoredProblem, Problem | InputError]]:
    copy = _Unpacked(file) if file.suffix == ".gz" else None
    path, offset = copy.path if copy else file.absolute(), 0
    with reading(path) as binary:
        for number in count(1):
            if not (line := binary.readline(limits.PROBLEM_LINE + 1)):
                return
            place = f"{file}:{number}"
            if len(line) > limits.PROBLEM_LINE:
                raise InputError(f"{place}: over {limits.PROBLEM_LINE:,} bytes in a line. Shorten it.")
            if not line.isspace():
                yield (
                    StoredProblem(place, path, offset, len(line), _checksum(line), copy),
                    _checked(line, place),
                )
            offset += len(line)
            del line  # before the next is read


class _Unpacked:
    """A gzipped file cannot be read from the middle."""

    def __init__(self, file: Path) -> None:
        with writing(Path(gettempdir())), ExitStack() as stack:
            copy = stack.enter_context(NamedTemporaryFile(prefix="crossvet-"))
            with reading(file) as binary:
                for chunk in iter(binary.read1, b""):
                    copy.write(chunk)
            copy.flush()
            self.path = Path(copy.name)
            weakref.finalize(self, stack.pop_all().close)


def _checksum(line: bytes) -> bytes:
    return hashlib.sha256(line.removeprefix(b"\xef\xbb\xbf").strip()).digest()


def _checked(line: bytes, place: str) -> Problem | InputError:
    """The private tests are unpacked only when they are needed."""
    try:
        problem = _problem(line.decode(), place)
        public = _tests(problem.public_test_cases, f"{place}: 'public_test_cases'")
        if _is_packed(private := problem.private_test_cases):
            check_the_start(private, f"{place}: 'private_test_cases'")
        elif not _tests(private, f"{place}: 'private_test_cases'") and not public:
            raise InputError(f"{place}: the problem has no test, so any answer would pass. Add one.")
    except InputError as error:
        return error
    return problem.model_copy(update={"public_test_cases": None, "private_test_cases": None})


def _problem(line: str, place: str) -> Problem:
    file, _, number = place.rpartition(":")
    fields = parse_json(line, file, int(number))
    try:
        with validating(place):
            return Problem.model_validate(fields)
    except InputError as error:
        raise error if str(error).startswith(place) else InputError(f"{place}: {error}") from error


def _is_packed(given: object) -> bool:
    return isinstance(given, str) and not given[:100].lstrip().startswith("[") and bool(given[:100].strip())


def _tests(given: Any, place: str) -> list[_Test]:
    """They are a list, its JSON text, or that text packed."""
    given = unpacked(given, place) if _is_packed(given) else given
    given = parse_json(given, place) if isinstance(given, str) and not given.isspace() and given else given
    with validating(place):
        return _TESTS.validate_python(given or [])


_TESTS = TypeAdapter(list[_Test], config=ConfigDict(defer_build=True))
