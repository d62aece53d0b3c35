"""Interview YAML: one file, or a folder of them, whose top-level keys are questions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crossvet.errors import InputError, log
from crossvet.extensions import QUESTION_KINDS
from crossvet.files import digest, read_yaml
from crossvet.questions.function_checks.question import AllOrNothing, FunctionChecks
from crossvet.questions.question import Question
from crossvet.questions.test_code import TestedModule
from crossvet.suites.suite import LINES, TABLES, YAML, Suite, SuiteLoader, SuiteSource, question_from
from crossvet.suites.unreadable import Unreadable, refuse


class InterviewYaml(SuiteLoader):
    turn = 1

    def recognises(self, source: SuiteSource) -> bool:
        """It also takes whatever no other format does, since a YAML file may have any name."""
        return bool(source.files(*YAML)) or not source.files(*LINES, *TABLES)

    def load(self, source: SuiteSource, options: Mapping[str, Any]) -> Suite:
        questions: list[Question] = []
        homes: dict[str, Path] = {}
        content: dict[str, list[Any]] = {}
        for file in source.files(*YAML) if source.path.is_dir() else [source.path]:
            document = read_yaml(file, values_under=("eq", "eq-any")) or {}
            if not isinstance(document, dict):
                raise InputError(f"{file}: this is not a suite. Make each top-level key a question's name.")
            for key, entry in document.items():
                if (name := str(key)).startswith("."):
                    continue
                if name in homes:
                    raise InputError(f"{file}: the question '{name}' is in {homes[name]} too. Rename one.")
                questions.append(question := _question(name, entry, f"{file}: {name}"))
                homes[name], content[name] = file, _content(question, entry)
        if not questions:
            raise InputError(
                f"{source.path} holds no questions. Give a YAML file of questions, or a folder of them."
            )
        return Suite.of(source.name, questions, digest([content[name] for name in sorted(content)]))


def _question(name: str, entry: object, place: str) -> Question:
    if not isinstance(entry, dict):
        advice = (
            "Give it Signature, Input, Output and Checks, or Task and Tests, or start its name with a dot."
        )
        return refuse(name, InputError(f"{place}: this is not a question. {advice}"))
    if isinstance(entry.get("Tests"), dict) and "Checks" in entry:
        log.warning("%s has both Checks and Tests, and only its Checks are run. Keep one of them.", place)
    if "Checks" not in entry and "Kind" not in entry and entry.keys() & {"Tests", "tests"}:
        return question_from(QUESTION_KINDS["test-code"], name, entry, place)
    if "Task" in entry and entry.keys().isdisjoint(("Checks", "Signature", "Kind")):
        return refuse(name, InputError(f"{place}: 'Tests' is missing. Add it, or a Signature and Checks."))
    # Beside the usual keys, one called Kind is the suite's own text.
    if "Checks" in entry or "Signature" in entry or "Kind" not in entry:
        return question_from(QUESTION_KINDS["function-checks"], name, entry, place)
    try:
        kind = QUESTION_KINDS.find(str(entry["Kind"]))
    except InputError as error:
        return refuse(name, InputError(f"{place}: {error}"))
    return question_from(kind, name, {key: value for key, value in entry.items() if key != "Kind"}, place)


def _content(question: Question, entry: Mapping[str, Any]) -> list[Any]:
    """What the digest covers. Stored rows hold digests, so the recipe must not change."""
    if isinstance(question, Unreadable):
        return [question.name]
    if isinstance(question, TestedModule):
        return question.content
    if not isinstance(question, FunctionChecks):
        return [question.name, sorted(map(repr, entry.items()))]
    checks = [[check.expression, check.expectation, check.weight] for check in question.checks]
    content = [question.name, sorted(question.fields.items()), checks]
    content += sorted(question.assignment.starters.items())
    return [*content, "all or nothing"] if isinstance(question, AllOrNothing) else content
