"""Grades one answer."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from crossvet.errors import InputError
from crossvet.grading.checks import Checker, CodeFailed, Outcome, failed
from crossvet.grading.extraction import extract
from crossvet.languages.markup import without_reasoning
from crossvet.languages.registry import LANGUAGES
from crossvet.records.rows import AnswerRow, Cause, CheckResult, Status
from crossvet.sandbox.pool import Sandbox
from crossvet.sandbox.program import SandboxError
from crossvet.suites.suite import Question


@dataclass(frozen=True)
class Grade:
    status: Status
    cause: Cause | None = None
    code: str = ""
    checks: Sequence[CheckResult] = ()
    passed: int = 0
    total: int = 0
    error: str | None = None
    """Why there is no grade. Such an answer has no total, so it cannot count as a failure."""


def grade(row: AnswerRow, question: Question, sandbox: Sandbox, timeout: float) -> Grade:
    if row.error or row.finish == "error":
        return Grade("ERROR", error=row.error.message if row.error else "The engine gave no answer.")
    try:
        return _grade(row, question, sandbox, timeout)
    except InputError as error:
        return Grade("ERROR", error=str(error))
    except SandboxError as error:
        return Grade("ERROR", error=error.advice)


def _grade(row: AnswerRow, question: Question, sandbox: Sandbox, timeout: float) -> Grade:
    language = LANGUAGES[row.language]
    # Asked first, or a machine without the interpreter would score the blank answers and no others.
    program = language.program()
    was_cut_off = row.finish == "length"

    def nothing(status: Status, cause: Cause, code: str = "", detail: str | None = None) -> Grade:
        checks = [failed(check, cause, detail).result for check in question.checks]
        return Grade(status, "truncated" if was_cut_off else cause, code, checks, 0, question.total)

    if not row.answer.strip():
        return nothing("NO_CODE", "no_code")
    solution = extract(
        without_reasoning(row.answer, row.starts_in_reasoning), language, question.signature, was_cut_off
    )
    if solution is None:
        return nothing("NO_FUNCTION", "no_function")
    if solution.function is None:
        return nothing("FAIL", "syntax_error", solution.code, "the function does not parse")

    with closing(Checker(sandbox, program, solution.code, solution.function, timeout)) as checker:
        try:
            checker.compile()
        except CodeFailed as failure:
            return nothing("FAIL", failure.cause, solution.code, str(failure))
        outcomes = [checker.run(check) for check in question.checks]
    results = [outcome.result for outcome in outcomes]
    passed = sum(result.status for result in results)
    if passed == question.total:
        return Grade("PASS", None, solution.code, results, passed, question.total)
    return Grade("FAIL", _main_cause(outcomes), solution.code, results, passed, question.total)


def _main_cause(outcomes: Sequence[Outcome]) -> Cause:
    """The first failure, but a wrong name matters less than what the function did."""
    causes = [outcome.cause for outcome in outcomes if outcome.cause]
    return next((cause for cause in causes if cause != "wrong_signature"), "wrong_signature")
