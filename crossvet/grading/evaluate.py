"""Grades a file of answers."""

import hashlib
import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from crossvet import __version__
from crossvet.errors import InputError, suggest
from crossvet.files import StrPath, digest, make_room_for, plain_name
from crossvet.grading.grader import grade
from crossvet.grading.questions import QuestionFinder
from crossvet.machine import usable_cores
from crossvet.observer import Observer
from crossvet.records.naming import eval_name
from crossvet.records.ndjson import numbered_rows, read_rows, write_rows
from crossvet.records.rows import AnswerRow, GradedRow, Grading
from crossvet.records.scores import Score
from crossvet.sandbox.pool import Sandbox
from crossvet.suites.suite import Question, Suite

DEFAULT_TIMEOUT = 5.0
_ROWS_AHEAD = 256  # for each worker, so that one slow answer idles no other


@dataclass(frozen=True)
class Evaluated:
    input: Path
    path: Path
    languages: Mapping[str, Score]
    errors: Mapping[str, int]
    """How many rows could not be graded, by the reason. They are in no score."""

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def to_json(self) -> dict[str, object]:
        return {
            "input": str(self.input),
            "output": str(self.path),
            "errors": sum(self.errors.values()),
            "languages": {language: vars(score) for language, score in self.languages.items()},
        }


def evaluate(
    answers: StrPath,
    *,
    interview: StrPath | Sequence[StrPath] = (),
    test: str | None = None,
    parallel: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    output: StrPath | None = None,
    folder: StrPath | None = None,
    rerun: bool = False,
    observer: Observer | None = None,
) -> Evaluated:
    """Run each answer's code against its question's checks, in the sandbox, and write the grades.

    `interview` names the suites, if the rows do not. `timeout` is CPU seconds for each check. Without
    `output`, the file gets its usual name in `folder` or beside the answers. Grades that are already
    there for the same answers and suite are kept, unless `rerun`.
    """
    source, observer = Path(answers), observer or Observer()
    if not timeout > 0 or (parallel is not None and parallel < 1):
        raise InputError("--timeout and --parallel must be above 0. Correct them.")
    finder = QuestionFinder(source, [interview] if isinstance(interview, str | os.PathLike) else interview)

    def tasks() -> Iterator[tuple[AnswerRow, Suite, Question]]:
        for line, row in numbered_rows(source, AnswerRow):
            if test in (None, row.name):
                yield row, *finder.find(row, line)

    count, suites = _survey(tasks(), observer)
    if not count:
        names = {row.name for row in read_rows(source, AnswerRow)}
        raise InputError(f"{source} has no answer to '{test}'. {suggest(test or '', names)}")
    with source.open("rb") as file:
        fingerprint = digest(
            [hashlib.file_digest(file, "sha256").hexdigest(), suites, test, timeout, __version__]
        )
    path = Path(output) if output else Path(folder or source.parent, eval_name(source, test))
    make_room_for(path)
    if path.exists() and ((path.samefile(source) and test) or plain_name(path).suffix in (".yaml", ".yml")):
        raise InputError(f"{path} would be lost if the grades were written there. Choose another --output.")
    tally = _Tally()

    if not rerun and _is_graded(path, fingerprint, count):
        observer.note(f"{path} already holds these grades. --rerun grades again.")
        deque(map(tally.add, read_rows(path, GradedRow)), maxlen=0)
        return Evaluated(source, path, tally.languages, tally.errors)

    def graded(row: AnswerRow, suite: Suite, question: Question) -> GradedRow:
        fields = dict(vars(grade(row, question, sandbox, timeout)))
        fields["grading"] = Grading(
            fingerprint=fingerprint,
            crossvet=__version__,
            suite=suite.reference,
            timeout=timeout,
            error=fields.pop("error"),
        )
        observer.advance(1)
        return GradedRow.model_validate(row.to_json() | fields)

    workers = parallel or usable_cores()
    observer.begin("grading", count)
    executor = ThreadPoolExecutor(workers)
    try:
        with closing(Sandbox()) as sandbox:
            rows = _in_order(lambda task: executor.submit(graded, *task), tasks(), workers * _ROWS_AHEAD)
            write_rows(path, map(tally.add, rows))
    finally:
        executor.shutdown(cancel_futures=True)
        observer.end()
    return Evaluated(source, path, tally.languages, tally.errors)


class _Tally:
    def __init__(self) -> None:
        self.languages: dict[str, Score] = {}
        self.errors: Counter[str] = Counter()

    def add(self, row: GradedRow) -> GradedRow:
        if row.grading and row.grading.error:
            self.errors[row.grading.error] += 1
        else:
            self.languages[row.language] = self.languages.get(row.language, Score()) + Score(
                row.passed, row.total
            )
        return row


def _survey(tasks: Iterable[tuple[AnswerRow, Suite, Question]], observer: Observer) -> tuple[int, list[str]]:
    """Reads the whole file first, so that a bad last line does not waste the work on the others."""
    count, suites, changed = 0, set(), set()
    for row, suite, _ in tasks:
        count += 1
        suites.add(str(suite.reference.digest))
        if row.suite and row.suite.digest not in (None, suite.reference.digest):
            changed.add(suite.name)
    for name in sorted(changed):
        observer.warn(
            f"The suite {name} is not the one that these prompts came from. Grading by it as it is now."
        )
    return count, sorted(suites)


def _is_graded(path: Path, fingerprint: str, count: int) -> bool:
    try:
        return count == sum(
            row.grading is not None and row.grading.fingerprint == fingerprint and not row.grading.error
            for row in read_rows(path, GradedRow)
        )
    except InputError:
        return False


def _in_order(
    submit: Callable[[tuple[AnswerRow, Suite, Question]], Future[GradedRow]],
    tasks: Iterable[tuple[AnswerRow, Suite, Question]],
    window: int,
) -> Iterator[GradedRow]:
    """`Executor.map` would read the whole file into memory."""
    futures: deque[Future[GradedRow]] = deque()
    for task in tasks:
        futures.append(submit(task))
        if len(futures) >= window:
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()
