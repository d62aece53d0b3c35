"""A suite's self-test: right solutions earn full marks, and wrong ones do not."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Literal

from crossvet.errors import CrossvetError, InputError
from crossvet.files import StrPath
from crossvet.languages.language import Function
from crossvet.languages.readiness import choose_tier
from crossvet.languages.registry import LANGUAGES
from crossvet.observer import Observer
from crossvet.questions.function_checks.mutants import mutants
from crossvet.questions.grade import Grade
from crossvet.records.rows import AnswerRow
from crossvet.sandbox.pool import Sandbox
from crossvet.stages.evaluate.grader import Grader
from crossvet.stages.evaluate.workers import in_order
from crossvet.suites.finding import load_suite
from crossvet.suites.suite import Question, Task

_MUTANTS, _CONSTANTS = 12, 4
_MUTANT_SECONDS = 0.5
# Some mutants mean the same as the solution, so that no check could catch them.
_TOLERATED_SHARE = 1 / 3


@dataclass(frozen=True)
class _Trial:
    question: Question | Task
    language: str
    kind: Literal["solution", "trivial", "mutant"]
    code: str
    description: str = ""


@dataclass
class QuestionReport:
    name: str
    solutions: int = 0
    mutants: int = 0
    problems: list[str] = field(default_factory=list)
    survivors: list[str] = field(default_factory=list)
    """The mutants that earned full marks."""


@dataclass(frozen=True)
class Checked:
    suite: str
    questions: Sequence[QuestionReport]

    @property
    def ok(self) -> bool:
        return not any(question.problems for question in self.questions)

    def to_json(self) -> dict[str, Any]:
        return {"suite": self.suite, "ok": self.ok, "questions": [vars(each) for each in self.questions]}


def check(
    suite: StrPath,
    *,
    parallel: int | None = None,
    timeout: float | None = None,
    unsafe_no_sandbox: bool = False,
    observer: Observer | None = None,
) -> Checked:
    """Grade each reference solution, an empty function, constant ones, and mutants of each solution."""
    loaded, observer = load_suite(suite), observer or Observer()
    if loaded.is_multiple_choice:
        raise InputError(
            f"{loaded.name} is multiple choice, which has no code to check. Its {len(loaded.questions)} "
            "questions read well: go on to `crossvet run`."
        )
    trials = [trial for question in loaded.code_questions for trial in _trials(question)]
    sandbox = Sandbox(choose_tier(unsafe_no_sandbox))
    # Many a mutant loops for ever.
    patient, quick = Grader(sandbox, timeout), Grader(sandbox, _MUTANT_SECONDS, hasty=True)

    def grade(trial: _Trial) -> Grade:
        row = AnswerRow(
            name=trial.question.name, language=trial.language, answer=trial.code, answer_kind="solution"
        )
        is_patient = trial.kind == "solution" or isinstance(trial.question, Task)
        return (patient if is_patient else quick).grade(row, loaded, trial.question)

    reports = {name: QuestionReport(name) for name in loaded.questions}
    observer.begin(f"checking {loaded.name}", len(trials))
    try:
        with closing(in_order(grade, trials, sandbox, parallel)) as grades:
            for trial, result in zip(trials, grades, strict=True):
                _record(reports[trial.question.name], trial, result)
                observer.advance(1)
    finally:
        observer.end()
    for report in reports.values():
        if len(report.survivors) > _TOLERATED_SHARE * report.mutants:
            listed = "; ".join(report.survivors)
            report.problems.append(
                f"{len(report.survivors)} of {report.mutants} mutants earn full marks ({listed})"
            )
    return Checked(loaded.name, list(reports.values()))


def _trials(question: Question | Task) -> Iterator[_Trial]:
    for language, code in question.solutions.items():
        if language in LANGUAGES:
            yield _Trial(question, language, "solution", code)
            for mutant, change in mutants(code, _MUTANTS) if isinstance(question, Question) else []:
                yield _Trial(question, language, "mutant", mutant, f"{language} {change}")

    # Both languages meet the same checks, so one will do.
    language = question.language if isinstance(question, Task) else "python"
    function = Function(question.signature.name, question.signature.parameters)
    yield _Trial(
        question, language, "trivial", LANGUAGES[language].returning(function, None), "an empty function"
    )
    if isinstance(question, Question) and function.parameters:
        called = (each for each in question.checks if "f.call" in each.expression)
        values = {json.dumps(value): value for each in called for value in each.eq_any or [each.eq]}
        for text, value in list(values.items())[:_CONSTANTS]:
            code = LANGUAGES[language].returning(function, value)
            yield _Trial(question, language, "trivial", code, f"a function that always returns {text[:60]}")


def _record(report: QuestionReport, trial: _Trial, grade: Grade) -> None:
    if grade.error:
        raise CrossvetError(grade.error)
    report.solutions += trial.kind == "solution"
    report.mutants += trial.kind == "mutant"
    if trial.kind == "solution" and grade.status != "PASS":
        wrong = (each for each in grade.checks if each["got"] not in each.get("eq-any", [each.get("eq")]))
        first = next(wrong, grade.checks[0])
        report.problems.append(
            f"the {trial.language} solution earns {grade.passed} of {grade.total} "
            f"({grade.cause}; {first['assert']}: {json.dumps(first['got'])})"
        )
    elif trial.kind == "trivial" and grade.status == "PASS":
        report.problems.append(f"{trial.description} earns full marks")
    elif trial.kind == "mutant" and grade.status == "PASS":
        report.survivors.append(trial.description)
