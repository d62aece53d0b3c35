"""Grades answers. Threads share one grader, which runs identical code for the same question once."""

import hashlib
import json
import threading
from contextlib import closing
from dataclasses import replace

from crossvet.errors import InputError
from crossvet.languages.calling import Candidate, CodeFailed, Testers, program_for
from crossvet.languages.language import Function, Language
from crossvet.languages.registry import LANGUAGES
from crossvet.questions.function_checks.checker import Checker, Outcome, shown
from crossvet.questions.grade import Grade
from crossvet.questions.multiple_choice import grade_choice
from crossvet.questions.reference_inputs import InputRunner, Part
from crossvet.questions.solutions import solution_of
from crossvet.questions.test_code import run_asserts
from crossvet.records.rows import AnswerRow, Status
from crossvet.sandbox.pool import Sandbox
from crossvet.sandbox.program import SandboxError
from crossvet.suites.suite import AnyQuestion, Inputs, MultipleChoice, Question, Suite, Task

_USUAL_SECONDS = 5.0
_ASSERTS_SECONDS = 3.0  # human-eval's limit, on which published counts depend
_PARTS: tuple[Part, ...] = ("base", "plus")


class Grader:
    def __init__(
        self, sandbox: Sandbox, timeout: float | None, stopcomment: bool = False, hasty: bool = False
    ) -> None:
        """A `hasty` one ends a question's checks at the first failure, so its points mean nothing."""
        self._sandbox, self._timeout, self._stopcomment, self._hasty = sandbox, timeout, stopcomment, hasty
        self._testers = Testers(sandbox)
        self._inputs = InputRunner(sandbox, self._testers)
        # As JSON text, of which 100,000 take little room.
        self._known: dict[bytes, str] = {}
        self._running: dict[bytes, threading.Lock] = {}

    def grade(self, row: AnswerRow, suite: Suite, question: AnyQuestion) -> Grade:
        if isinstance(question, MultipleChoice):
            return grade_choice(row, question)
        if failure := Grade.of_failure(row):
            return failure
        try:
            grade = self._grade(row, suite, question)
        except InputError as error:
            return Grade("ERROR", error=str(error))
        except SandboxError as error:
            return Grade("ERROR", error=f"The sandbox failed: {error}. Run the same command again.")
        lacks_function = grade.cause in ("no_code", "no_function", "syntax_error")
        was_cut = (
            row.finish == "length"
            and grade.cause
            and (lacks_function or _ends_in_its_code(row.answer, grade.code))
        )
        return replace(grade, cause="truncated") if was_cut else grade

    def _seconds(self, question: Question | Task) -> float:
        is_asserts = isinstance(question, Task) and isinstance(question.tests, str)
        return self._timeout or (_ASSERTS_SECONDS if is_asserts else _USUAL_SECONDS)

    def _grade(self, row: AnswerRow, suite: Suite, question: Question | Task) -> Grade:
        language = LANGUAGES[row.language]
        # Asked first, or a machine without the interpreter would score the blank answers and no others.
        language.program()
        if not row.answer.strip():
            return _scored(question, "", [Outcome(None, 0, "no_code")], "NO_CODE")
        solution = solution_of(row, question, language, self._stopcomment)
        if solution is None:
            return _scored(question, "", [Outcome(None, 0, "no_function")], "NO_FUNCTION")
        if solution.function is None:
            return _scored(
                question, solution.code, [Outcome("the function does not parse", 0, "syntax_error")]
            )

        identity = [suite.digest, question.name, language.name, solution.function.name, solution.code]
        key = hashlib.blake2b(json.dumps(identity).encode(), digest_size=16).digest()
        with self._running.setdefault(key, threading.Lock()):
            if key not in self._known:
                outcomes = self._run(suite, question, language, solution.code, solution.function)
                self._known[key] = json.dumps([[each.got, each.points, each.cause] for each in outcomes])
        self._running.pop(key, None)
        return _scored(question, solution.code, [Outcome(*fields) for fields in json.loads(self._known[key])])

    def _run(
        self, suite: Suite, question: Question | Task, language: Language, code: str, function: Function
    ) -> list[Outcome]:
        """An outcome for each check, up to a failure that settles the rest."""
        if isinstance(question, Task) and isinstance(question.tests, Inputs):
            self._inputs.prepare(suite, question, question.tests)
        outcomes: list[Outcome] = []
        program = program_for(question, language)
        with closing(
            Candidate(self._sandbox, program, code, function.name, self._seconds(question))
        ) as candidate:
            try:
                candidate.compile()
                if isinstance(question, Question):
                    for outcome in map(Checker(candidate, function).run, question.checks):
                        outcomes.append(outcome)
                        if outcome.cause and self._hasty:
                            break
                elif isinstance(question.tests, Inputs):
                    for part in _PARTS:
                        self._inputs.run(question, question.tests, part, candidate)
                        outcomes.append(Outcome(True, 1, None))
                else:
                    run_asserts(question, question.tests, language, candidate, self._testers)
                    outcomes.append(Outcome(True, 1, None))
            except CodeFailed as failure:
                outcomes.append(Outcome(shown(str(failure)), 0, failure.cause))
        return outcomes


def _scored(question: Question | Task, code: str, outcomes: list[Outcome], failure: Status = "FAIL") -> Grade:
    """The last outcome stands for any checks that were not reached."""
    base_passed = None
    if isinstance(question, Question):
        outcomes = outcomes + outcomes[-1:] * (len(question.checks) - len(outcomes))
        checks = [
            {"assert": check.expression, **{key: shown(value) for key, value in check.expectation.items()}}
            for check in question.checks
        ]
    else:
        base_passed = outcomes[0].points if isinstance(question.tests, Inputs) else None
        outcomes, checks = outcomes[-1:], [{"assert": "all its tests pass", "eq": True}]
    results = [
        {**check, "got": each.got, "status": each.points}
        for check, each in zip(checks, outcomes, strict=True)
    ]
    passed = sum(each.points for each in outcomes)
    if passed == question.total and failure == "FAIL":
        return Grade("PASS", None, code, results, passed, question.total, base_passed)
    # The first failure, but a wrong name matters less than what the function did.
    causes = (each.cause for each in outcomes if each.cause not in (None, "wrong_signature"))
    return Grade(failure, next(causes, "wrong_signature"), code, results, passed, question.total, base_passed)


def _ends_in_its_code(answer: str, code: str) -> bool:
    """A function that was cut off may still parse."""
    last_line = code.rstrip().rpartition("\n")[2]
    return last_line[:1].isspace() and answer.rstrip().endswith(last_line.strip())
