"""Questions whose tests are code, and run in one process with the answer: pytest, unittest and node:test."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from crossvet.errors import InputError
from crossvet.extensions import LANGUAGES
from crossvet.files import StrPath
from crossvet.languages.language import Language, TestCode, TestRunner
from crossvet.languages.testing import TestResults, run_tests
from crossvet.languages.whole_code import WholeCode, extract_module
from crossvet.questions.assignment import Assignment, by_language, text_fields
from crossvet.questions.grade import ALL_TESTS, Grade
from crossvet.questions.question import Grader, Question, Trial
from crossvet.questions.whole_code import WholeCodeQuestion, check_of_test
from crossvet.records.rows import in_usual_order

_NOT_RUN = "it was not run"
# A variable or a fixture, which an answer's example may well give the same name.
_THE_TESTS_OWN = re.compile(r"^\s*(?:def |(?:const |let )?(?=[\w$]+ = (?!require)))([\w$]+)", re.MULTILINE)


def grade_by_tests(
    question: Question, code: str, tests: TestCode, language: Language, seconds: float, grader: Grader
) -> Grade:
    """Raises InputError if the tests would pass any answer."""
    runner, packages = _runner_of(language.name), grader.packages_for(question, language.name)

    def run(code: str | None) -> TestResults:
        command = runner.command(code, tests, packages, grader.timeout or seconds)
        return run_tests(grader.sandbox, command, question.name)

    def notice_a_stand_in() -> bool:
        results = run(None)
        return results.was_used or results.failure is not None

    results = run(code)
    # An answer may be used without a call, as a table is. So only a stand-in can show that it is not.
    if not (results.failure or results.was_used or grader.once(question, language.name, notice_a_stand_in)):
        raise InputError(
            f"The tests of {question.name} never use the answer, so any answer would pass. Correct the suite."
        )
    checks = [check_of_test(name, failure) for name, failure in results.tests]
    if results.failure and all(check["status"] for check in checks):
        checks.append(check_of_test("", results.failure))
    checks += [check_of_test(name, _NOT_RUN) for name in results.unreached]
    return Grade.of_tests(code, checks, results.failure.cause if results.failure else None)


def failed_tests(grade: Grade) -> Iterator[str]:
    failed = (check for check in grade.checks if not check["status"] and check["got"] not in (None, _NOT_RUN))
    return (f"{check['assert']}: {check['got']}".removeprefix(f"{ALL_TESTS}: ") for check in failed)


def packages_of(tests: TestCode, language: str) -> dict[str, bool]:
    """What the suite's own code imports needs no list."""
    own = {PurePosixPath(name).parts[0].partition(".")[0] for name in (*tests.tests, *tests.other_files)}
    own |= {"solution", *PurePosixPath(tests.solution_file).with_suffix("").parts}
    imported: dict[str, bool] = {}
    for code in (tests.helpers, *tests.tests.values()):
        for name, is_needed in LANGUAGES[language].packages.imported_by(code).items():
            imported[name] = is_needed or imported.get(name, False)
    return {name: is_needed for name, is_needed in imported.items() if name not in own}


def _runner_of(language: str) -> TestRunner:
    if (runner := LANGUAGES[language].test_runner) is None:
        raise ValueError(f"crossvet cannot run test code in {LANGUAGES[language].title}. Use Checks.")
    return runner


class _Entry(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, defer_build=True)

    Task: str | None = None
    Starter: Any = None
    Packages: Any = None
    Fact: str | None = None
    Description: str | None = None
    Tests: dict[str, str] = Field(min_length=1)
    Solution: dict[str, str] = {}

    @field_validator("Tests", "Solution", "Starter", "Packages", mode="before")
    @classmethod
    def _name_their_languages(cls, given: object) -> object:
        if isinstance(given, dict):
            return by_language({str(key): value for key, value in given.items()}, "entry")
        if given is not None:
            raise ValueError("put it under the name of its language, as in {python: ...}.")
        return given


@dataclass(frozen=True, eq=False)
class TestedModule(WholeCodeQuestion):
    title, tests_ran = "code with tests", "together"

    name: str
    fields: Mapping[str, str]
    assignment: Assignment
    tests: Mapping[str, TestCode]
    """By language, as the solutions are."""
    solutions: Mapping[str, str] = field(default_factory=dict)
    usual_seconds: float = 10.0

    @classmethod
    def from_entry(cls, name: str, entry: Mapping[str, Any]) -> "TestedModule":
        keys = _Entry.model_validate(entry)
        assignment = Assignment.of(entry, fields := text_fields(keys), is_a_module=True)
        for key, given in {"Solution": keys.Solution, "Starter": assignment.starters}.items():
            if untested := sorted(given.keys() - keys.Tests.keys()):
                raise ValueError(
                    f"it has a '{key}' in {untested[0]}, and no 'Tests' in it. Add or remove one."
                )
        tests = {language: _runner_of(language).layout(code) for language, code in keys.Tests.items()}
        return cls(name, fields, assignment, tests, keys.Solution)

    @cached_property
    def languages(self) -> list[str]:  # type: ignore[override]
        return in_usual_order(self.tests)

    @property
    def content(self) -> list[Any]:
        """What a suite's digest covers."""
        by_name = [
            [sorted(self.fields_in(name).items()), own.solution_file, sorted(own.tests.items())]
            for name, own in sorted(self.tests.items())
        ]
        return [self.name, sorted(self.tests), by_name]

    def template(self, asked: StrPath | None) -> StrPath:
        return self.assignment.template(asked)

    def fields_in(self, language: str) -> Mapping[str, Any]:
        return {**self.fields, **self.assignment.fields_in(language)}

    def fields_to_show(self, language: str) -> Collection[str]:
        return self.assignment.fields_to_show(language)

    def packages_in(self, language: str) -> Mapping[str, bool]:
        listed, imported = self.assignment.packages_in(language), packages_of(self.tests[language], language)
        return {name: listed.get(name, False) or imported.get(name, False) for name in listed | imported}

    def find_code(self, text: str, language: Language, was_cut_off: bool) -> WholeCode | None:
        tests = "\n".join(self.tests[language.name].tests.values())
        own = set(_THE_TESTS_OWN.findall(tests)) - set(re.findall(r"\.([\w$]+)", tests))
        return extract_module(text, language, set(re.findall(r"[\w$]+", tests)) - own, was_cut_off)

    def run(self, code: str, language: Language, grader: Grader) -> Grade:
        return grade_by_tests(self, code, self.tests[language.name], language, self.usual_seconds, grader)

    def trials(self) -> Iterator[Trial]:
        yield from (Trial("solution", name, code) for name, code in self.solutions.items())
        yield from self.assignment.trials()
        for name in self.languages:
            yield Trial("trivial", name, f"{LANGUAGES[name].syntax.comment_sign}\n", "an empty module")

    def failed_checks(self, grade: Grade) -> Iterator[str]:
        return failed_tests(grade)
