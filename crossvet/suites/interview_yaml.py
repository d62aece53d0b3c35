"""Interview YAML: one file, or a folder of them, whose top-level keys are questions."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from crossvet.errors import InputError
from crossvet.files import digest, invalid, plain_name, read_yaml
from crossvet.records.rows import GradedRow, language_name
from crossvet.suites.suite import Check, Question, Signature

_ROW_FIELDS = {*GradedRow.model_fields, "prompt", "Answer"}


class _Entry(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, defer_build=True)

    Signature: str
    Input: str
    Output: str
    Fact: str | None = None
    Description: str | None = None
    Checks: dict[str, Check] = Field(min_length=1)
    Solution: dict[Annotated[str, AfterValidator(language_name)], str] = {}


def read_questions(path: Path) -> tuple[dict[str, Question], str]:
    """The questions, and their digest."""
    questions: dict[str, Question] = {}
    homes: dict[str, Path] = {}
    for file in _yaml_files(path):
        document = read_yaml(file, values_under=("eq", "eq-any")) or {}
        if not isinstance(document, dict):
            raise InputError(f"{file}: this is not a suite. Make each top-level key a question's name.")
        for key, entry in document.items():
            name = str(key)
            if name.startswith("."):
                continue
            if name in questions:
                raise InputError(f"{file}: the question '{name}' is in {homes[name]} too. Rename one.")
            questions[name] = _question(name, entry, f"{file}: {name}")
            homes[name] = file
    if not questions:
        raise InputError(f"{path} holds no questions. Give a YAML file of questions, or a folder of them.")
    content = [
        [
            name,
            sorted(question.text_fields.items()),
            [[check.expression, check.expectation, check.weight] for check in question.checks],
        ]
        for name, question in sorted(questions.items())
    ]
    return questions, digest(content)


def _yaml_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.iterdir()
        if plain_name(file).suffix.lower() in (".yaml", ".yml") and not file.name.startswith(".")
    )


def _question(name: str, fields: object, place: str) -> Question:
    if not isinstance(fields, dict):
        raise InputError(
            f"{place}: this is not a question. Give it Signature, Input, Output and Checks, "
            "or start its name with a dot."
        )
    try:
        entry = _Entry.model_validate(fields)
    except ValidationError as error:
        raise invalid(place, error) from error
    if (signature := Signature.parse(entry.Signature)) is None:
        raise InputError(f"{place}: 'Signature' is not of the form name(a, b). Add the brackets.")
    text_fields = {key: str(value) for key, value in entry if isinstance(value, str | int | float)}
    for key in entry.model_extra or {}:
        if key.capitalize() in _Entry.model_fields:
            raise InputError(f"{place}: unknown key '{key}'. Did you mean '{key.capitalize()}'?")
    if taken := sorted(text_fields.keys() & _ROW_FIELDS):
        raise InputError(f"{place}: crossvet uses the field '{taken[0]}' itself. Rename it.")
    return Question(name, signature, text_fields, tuple(entry.Checks.values()), entry.Solution)
