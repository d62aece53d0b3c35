"""What the questions share whose answer is a whole module or program, and not one function."""

import json
import zlib
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from crossvet.decoding.reasoning import without_reasoning
from crossvet.extensions import LANGUAGES
from crossvet.files import digest
from crossvet.languages.language import Language
from crossvet.languages.whole_code import WholeCode
from crossvet.questions.grade import ALL_TESTS, Grade, shown
from crossvet.questions.question import Grader, Question
from crossvet.records.rows import AnswerRow, Cause, Status


class WholeCodeQuestion(Question):
    """It is worth one point. Its row has a check for each test."""

    runs_code = True

    @abstractmethod
    def find_code(self, text: str, language: Language, was_cut_off: bool) -> WholeCode | None: ...

    @abstractmethod
    def run(self, code: str, language: Language, grader: Grader) -> Grade: ...

    def grade(self, answer: AnswerRow, grader: Grader) -> Grade:
        language = LANGUAGES[answer.language]
        # Asked first, or a machine that lacks something would score the blank answers and no others.
        language.runner()
        grader.packages_for(self, language.name)
        if found := self._code_in(answer, language):
            grade = graded_once(
                self, language, found.code, grader, partial(self.run, found.code, language, grader)
            )
        elif answer.answer.strip():
            grade = _without_code("NO_FUNCTION", "no_function")
        else:
            grade = _without_code("NO_CODE", "no_code")
        may_be_cut = grade.cause and not (found and found.is_whole)
        return replace(grade, cause="truncated") if may_be_cut and answer.was_cut_off else grade

    def _code_in(self, answer: AnswerRow, language: Language) -> WholeCode | None:
        if not answer.answer.strip():
            return None
        if answer.answer_kind != "answer":
            return WholeCode(answer.answer)
        return self.find_code(without_reasoning(answer), language, answer.was_cut_off)


def graded_once(
    question: Question, language: Language, code: str, grader: Grader, run: Callable[[], Grade]
) -> Grade:
    """Equal code runs once. What is remembered is packed, so that 100,000 answers take little room."""

    def packed() -> bytes:
        grade = run()
        return zlib.compress(json.dumps([grade.checks, grade.cause]).encode())

    known = grader.once(question, digest([language.name, code]), packed)
    return Grade.of_tests(code, *json.loads(zlib.decompress(known)))


def check_of_test(name: str, failure: object = None) -> dict[str, Any]:
    """A test as a row lists it. One without a name stands for them all."""
    got = True if failure is None else shown(str(failure))
    return {"assert": shown(name or ALL_TESTS), "eq": True, "got": got, "status": int(failure is None)}


def _without_code(status: Status, cause: Cause) -> Grade:
    return Grade(status, cause, "", [check_of_test("", "there is no code to run")], 0, 1)
