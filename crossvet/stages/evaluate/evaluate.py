"""Grades a file of answers."""

import hashlib
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from crossvet import __version__
from crossvet.errors import InputError, suggest
from crossvet.extensions import LANGUAGES, grading_plugins
from crossvet.files import StrPath, digest, make_room_for, plain_name, write_lines
from crossvet.observer import Observer, progress
from crossvet.records.locks import locked
from crossvet.records.naming import eval_name
from crossvet.records.ndjson import numbered_rows, read_rows, write_rows
from crossvet.records.rows import AnswerRow, GradedRow
from crossvet.records.scores import ChoiceScores, Score
from crossvet.stages.evaluate.finding import QuestionFinder
from crossvet.stages.evaluate.graders import Gradable, Graders, Rules, grade_here, grade_without_sandbox
from crossvet.stages.evaluate.tally import Tally


@dataclass(frozen=True)
class Evaluated:
    input: Path
    path: Path
    languages: Mapping[str, Score]
    errors: Mapping[str, int]
    """How many rows could not be graded, by the reason. They are in no score."""
    causes: Mapping[str, int]
    """How many answers failed, by cause, the commonest first."""
    pass_at_k: Mapping[str, Mapping[int, float]]
    """By language, where questions have several samples."""
    base: Mapping[str, Score]
    """On a plus set, the scores by its base tests alone."""
    base_pass_at_k: Mapping[str, Mapping[int, float]]
    choices: ChoiceScores
    """For each multiple-choice suite."""

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def to_json(self) -> dict[str, object]:
        return {
            "input": str(self.input),
            "output": str(self.path),
            "errors": sum(self.errors.values()),
            "languages": {language: vars(score) for language, score in self.languages.items()},
            "causes": self.causes,
            "pass_at_k": self.pass_at_k,
            "base": {language: vars(score) for language, score in self.base.items()},
            "base_pass_at_k": self.base_pass_at_k,
            "choices": self.choices.to_json(),
        }


def evaluate(
    answers: StrPath,
    *,
    interview: StrPath | Sequence[StrPath] = (),
    suite: StrPath | Sequence[StrPath] = (),
    suite_set: Mapping[str, Any] | None = None,
    test: str | None = None,
    parallel: int | None = None,
    timeout: float | None = None,
    stopcomment: bool = False,
    output: StrPath | None = None,
    folder: StrPath | None = None,
    export: StrPath | None = None,
    rerun: bool = False,
    unsafe_no_sandbox: bool = False,
    observer: Observer | None = None,
    graders: Graders | None = None,
) -> Evaluated:
    """Run each answer's code against its question's checks, in the sandbox, and write the grades.

    `suite`, or `interview`, names the suites if the rows do not, and `suite_set` overrides their options.
    `timeout` is CPU seconds for each check. Without `output`, the file gets its usual name in `folder` or
    beside the answers. Grades that are already there for the same answers and suite are kept, unless
    `rerun`. `graders` is how `run` grades on a cluster.
    """
    source, observer = Path(answers), observer or Observer()
    if not all(0 < number < math.inf for number in (timeout, parallel) if number is not None):
        raise InputError("--timeout and --parallel must be above 0. Correct them.")
    named = suite or interview
    finder = QuestionFinder(source, [named] if isinstance(named, str | os.PathLike) else named, suite_set)

    def items() -> Iterator[Gradable]:
        for line, row in numbered_rows(source, AnswerRow):
            if test in (None, row.name):
                own, question = finder.find(row, line)
                yield row, own.reference, question

    count, suites, has_code = _survey(items(), observer)
    graders = (graders or partial(grade_here, parallel=parallel)) if has_code else grade_without_sandbox
    if not count:
        names = {row.name for row in read_rows(source, AnswerRow)}
        raise InputError(f"{source} has no answer to '{test}'. {suggest(test or '', names)}")
    with source.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    fingerprint = digest([content, suites, test, timeout, stopcomment, __version__, *grading_plugins()])
    path = Path(output) if output else Path(folder or source.parent, eval_name(source, test))
    _check_output(path, [source] if test else [])
    if export:
        _check_output(Path(export), [source, path])

    with locked(path):
        if not rerun and (tally := _earlier_tally(path, fingerprint, count)):
            observer.note(f"{path} already holds these grades. --rerun grades again.")
        else:
            tally, rules = Tally(), Rules(fingerprint, count, timeout, stopcomment, unsafe_no_sandbox)
            with progress(observer, "grading", count), closing(graders(items(), rules, observer)) as rows:
                write_rows(path, map(tally.add, rows))

    if export:
        kept = (
            row for row in read_rows(path, GradedRow) if row.status != "ERROR" and row.language in LANGUAGES
        )
        write_lines(
            Path(export), (json.dumps({"task_id": row.name, "solution": row.code}) + "\n" for row in kept)
        )
    return Evaluated(
        source,
        path,
        languages=dict(tally.languages),
        errors=dict(tally.errors),
        causes=dict(tally.causes.most_common()),
        pass_at_k=tally.pass_at_k(),
        base=dict(tally.base),
        base_pass_at_k=tally.pass_at_k(base=True),
        choices=tally.choices,
    )


def _check_output(path: Path, precious: Sequence[Path]) -> None:
    make_room_for(path)
    is_suite = path.exists() and plain_name(path).suffix in (".yaml", ".yml")
    if is_suite or path.resolve() in [each.resolve() for each in precious]:
        raise InputError(f"{path} would be lost if it were written to. Choose another name.")


def _survey(items: Iterable[Gradable], observer: Observer) -> tuple[int, list[str], bool]:
    """Reads the whole file first, so that a bad last line does not waste the work on the others."""
    count, suites, changed, has_code = 0, set(), set(), False
    for row, suite, question in items:
        count += 1
        has_code |= question.runs_code
        suites.add(str(suite.digest))
        if row.suite and row.suite.name == suite.name and row.suite.digest not in (None, suite.digest):
            changed.add(suite.name)
    for name in sorted(changed):
        observer.warn(
            f"The suite {name} is not the one that these prompts came from. Grading by it as it is now."
        )
    return count, sorted(suites), has_code


def _earlier_tally(path: Path, fingerprint: str, count: int) -> Tally | None:
    """Of the file at `path`, if it holds every one of these grades."""
    tally = Tally()
    try:
        for row in map(tally.add, read_rows(path, GradedRow)):
            count -= 1
            if row.grading is None or row.grading.fingerprint != fingerprint or row.grading.error:
                return None
    except InputError:
        return None
    return None if count else tally
