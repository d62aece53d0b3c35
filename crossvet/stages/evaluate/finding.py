"""Finds the question that an answer belongs to."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from crossvet.errors import InputError, suggest
from crossvet.files import StrPath
from crossvet.languages.registry import LANGUAGES
from crossvet.questions.multiple_choice import mismatch
from crossvet.records.naming import suite_in_name
from crossvet.records.rows import CHOICE_LANGUAGE, AnswerRow, Row
from crossvet.suites.finding import load_suite
from crossvet.suites.published import PUBLISHED
from crossvet.suites.suite import AnyQuestion, MultipleChoice, Suite, Task

_BY_TASK_ID = {
    "HumanEval": "humaneval",
    "Mbpp": "mbppplus",
    "Winogrande": "winogrande",
    "Python": "humanevalpack",
    "JavaScript": "humanevalpack",
}


class QuestionFinder:
    """Looks in the suites asked for, else in the row's own, else by the file's name or the task's id."""

    def __init__(self, path: Path, asked_for: Sequence[StrPath]) -> None:
        self._path = path
        self._asked_for = [load_suite(source) for source in asked_for]
        self._load = cache(load_suite)

    def find(self, row: Row, line: int) -> tuple[Suite, AnyQuestion]:
        place = f"{self._path}:{line}"
        if row.language not in (*LANGUAGES, CHOICE_LANGUAGE):
            raise InputError(
                f"{place}: unknown language '{row.language}'. {suggest(row.language, LANGUAGES)}"
            )
        suite = self._suite_of(row, place)
        if row.suite and row.suite.tidy:
            suite = self._load(suite.source, tidy=True)
        question = suite.questions[row.name]
        if problem := _mismatch(row, question):
            raise InputError(f"{place}: {row.name} {problem}.")
        return suite, question

    def _suite_of(self, row: Row, place: str) -> Suite:
        suites = self._asked_for or [self._own_suite(row, place)]
        holding = [suite for suite in suites if row.name in suite.questions]
        named = [suite for suite in holding if row.suite and suite.name == row.suite.name]
        if named or len(holding) == 1:
            return (named or holding)[0]
        names = " and ".join(suite.name for suite in holding or suites)
        problem = f"is in both {names}" if holding else f"is not a question of {names}"
        raise InputError(f"{place}: '{row.name}' {problem}. Name the right suite with --interview.")

    def _own_suite(self, row: Row, place: str) -> Suite:
        source = (row.suite.source or row.suite.name) if row.suite else suite_in_name(self._path)
        if not row.suite and source not in PUBLISHED:
            source = _BY_TASK_ID.get(row.name.partition("/")[0], source)
        if not source:
            raise InputError(
                f"{place}: the row does not say which suite it is from. Name it with --interview."
            )
        try:
            return self._load(source)
        except InputError as error:
            raise InputError(f"{place}: cannot read this row's suite. {error}") from error


def _mismatch(row: Row, question: AnyQuestion) -> str | None:
    if isinstance(question, MultipleChoice):
        if row.language != CHOICE_LANGUAGE:
            return f"is multiple choice, whose language is {CHOICE_LANGUAGE}. Correct the language"
        return mismatch(row, question) if isinstance(row, AnswerRow) else None
    if isinstance(question, Task) and question.language != row.language:
        return f"is a task in {question.language}. Correct the language"
    return "asks for code. Correct the language" if row.language == CHOICE_LANGUAGE else None
