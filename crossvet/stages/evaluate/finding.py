"""Finds the question that a row belongs to."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from crossvet.errors import InputError, suggest
from crossvet.extensions import LANGUAGES
from crossvet.files import StrPath
from crossvet.questions.question import Question
from crossvet.records.naming import suite_in_name
from crossvet.records.ndjson import numbered_rows
from crossvet.records.rows import PromptRow, Row
from crossvet.suites.finding import check_options, load_suite
from crossvet.suites.published import BY_TASK_ID, PUBLISHED
from crossvet.suites.suite import Suite


class QuestionFinder:
    """Looks in the suites asked for, else in the row's own, else by the file's name or the task's id."""

    def __init__(
        self, path: Path, asked_for: Sequence[StrPath] = (), options: Mapping[str, Any] | None = None
    ) -> None:
        """`options` override those that the rows record."""
        self._path, self._options = path, options or {}
        self._asked_for = [os.fspath(each) for each in asked_for]
        self._loaded: dict[str, list[Suite]] = {}

    def find(self, row: Row, line: int) -> tuple[Suite, Question]:
        place = f"{self._path}:{line}"
        suites = self._suites(row, place)
        holding = [suite for suite in suites if row.name in suite.questions]
        named = [suite for suite in holding if row.suite and suite.name == row.suite.name]
        if not named and len(holding) != 1:
            names = " and ".join(suite.name for suite in holding or suites)
            problem = f"is in both {names}" if holding else f"is not a question of {names}"
            raise InputError(f"{place}: '{row.name}' {problem}. Name the right suite with --suite.")
        suite = (named or holding)[0]
        question = suite.questions[row.name]
        if row.language not in LANGUAGES and not question.accepts(row.language):
            advice = suggest(row.language, {*LANGUAGES, *question.languages})
            raise InputError(f"{place}: unknown language '{row.language}'. {advice}")
        if mismatch := question.mismatch(row):
            raise InputError(f"{place}: {row.name} {mismatch}.")
        return suite, question

    def _suites(self, row: Row, place: str) -> list[Suite]:
        sources = self._asked_for or [self._own_source(row, place)]
        options = {**(row.suite.all_options if row.suite else {}), **self._options}
        if (key := json.dumps([sources, options])) not in self._loaded:
            try:
                self._loaded[key] = [load_suite(source, options) for source in sources]
            except InputError as error:
                if self._asked_for:
                    raise
                raise InputError(f"{place}: cannot read this row's suite. {error}") from error
            check_options(sources, self._options)
        return self._loaded[key]

    def _own_source(self, row: Row, place: str) -> str:
        source = (row.suite.source or row.suite.name) if row.suite else suite_in_name(self._path)
        if not row.suite and source not in PUBLISHED:
            source = BY_TASK_ID.get(row.name.partition("/")[0], source)
        if not source:
            raise InputError(f"{place}: the row does not say which suite it is from. Name it with --suite.")
        return source


def check_gradable(prompts: Path) -> None:
    """Asked before hours go into the answers."""
    finder = QuestionFinder(prompts)
    for line, row in numbered_rows(prompts, PromptRow):
        finder.find(row, line)
