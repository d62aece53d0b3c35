"""Turns answer rows into graded rows, on this machine's cores."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass

from crossvet import __version__
from crossvet.languages.readiness import choose_tier
from crossvet.observer import Observer
from crossvet.questions.grade import Grade
from crossvet.questions.multiple_choice import grade_choice
from crossvet.records.rows import GRADE_FIELDS, AnswerRow, GradedRow
from crossvet.sandbox.pool import Sandbox
from crossvet.sandbox.program import Tier
from crossvet.stages.evaluate.grader import Grader
from crossvet.stages.evaluate.workers import in_order
from crossvet.suites.suite import AnyQuestion, MultipleChoice, Suite

Item = tuple[AnswerRow, Suite, AnyQuestion]


@dataclass(frozen=True)
class Rules:
    """What the grades of one file share."""

    fingerprint: str
    rows: int
    timeout: float | None
    stopcomment: bool
    unsafe_no_sandbox: bool


Graders = Callable[[Iterable[Item], Rules, Observer], Generator[GradedRow, None, None]]
"""Gives the rows in the order of the items."""


def grade_here(
    items: Iterable[Item], rules: Rules, observer: Observer, parallel: int | None, tier: Tier | None = None
) -> Generator[GradedRow, None, None]:
    """`tier` is for a caller that has already tested the sandbox."""
    sandbox = Sandbox(tier or choose_tier(rules.unsafe_no_sandbox))
    if sandbox.tier == "none":
        observer.warn("There is no sandbox. The answers' code can do whatever you can.")
    grader = Grader(sandbox, rules.timeout, rules.stopcomment)

    def graded(item: Item) -> GradedRow:
        row = _graded_row(item, grader.grade(*item), rules, sandbox.tier)
        observer.advance(1)
        return row

    with closing(in_order(graded, items, sandbox, parallel)) as rows:
        yield from rows


def grade_choices(
    items: Iterable[Item], rules: Rules, observer: Observer
) -> Generator[GradedRow, None, None]:
    """For a file that holds no code, and so needs no sandbox."""
    for item in items:
        row, _, question = item
        assert isinstance(question, MultipleChoice)
        yield _graded_row(item, grade_choice(row, question), rules, "unneeded")
        observer.advance(1)


def _graded_row(item: Item, grade: Grade, rules: Rules, sandbox: str) -> GradedRow:
    row, suite, _ = item
    grading = {
        "fingerprint": rules.fingerprint,
        "crossvet": __version__,
        "timeout": rules.timeout,
        "sandbox": sandbox,
        "rows": rules.rows,
        "suite": suite.reference,
        "error": grade.error,
    }
    given = {key: value for key, value in row.to_json().items() if key not in GRADE_FIELDS}
    return GradedRow.model_validate({**given, **grade.row_fields, "grading": grading})
