"""Reads a file of multiple-choice questions, in whichever of the known forms it has."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from crossvet.errors import InputError
from crossvet.files import digest, invalid, parse_json, plain_name, read_lines
from crossvet.suites.hellaswag import HellaSwagEntry
from crossvet.suites.suite import MultipleChoice
from crossvet.suites.winogrande import WinograndeEntry, csv_entries

_Form = type[WinograndeEntry] | type[HellaSwagEntry]


def form_of(path: Path) -> _Form | None:
    """By the first row. None if the file holds something else."""
    if _is_table(path):
        return WinograndeEntry
    with closing(_json_entries(path)) as entries:
        _, fields = next(entries, (0, None))
    keys = fields.keys() if isinstance(fields, dict) else set()
    if keys & {"endings", "ctx_a"}:
        return HellaSwagEntry
    return WinograndeEntry if keys & {"sentence", "option1"} else None


def read_choices(path: Path, form: _Form, tidy: bool) -> tuple[dict[str, MultipleChoice], str]:
    """The questions, and their digest. They are named by position, since the forms share no id."""
    questions: list[MultipleChoice] = []
    for line, fields in csv_entries(path) if _is_table(path) else _json_entries(path):
        if isinstance(fields, dict):  # a test set has its answers left blank
            fields = {
                key: value for key, value in fields.items() if value != "" or key not in ("answer", "label")
            }
        try:
            entry = form.model_validate(fields)
        except ValidationError as error:
            raise invalid(f"{path}:{line}", error) from error
        if tidy and isinstance(entry, WinograndeEntry):
            entry = entry.tidied()
        questions.append(entry.question(len(questions)))
    if not questions:
        raise InputError(
            f"{path} holds no questions. Give each row an index, a sentence, two options and the answer."
        )
    content = [[[choice.to_json() for choice in each.choices], each.answer] for each in questions]
    return {each.name: each for each in questions}, digest([content, tidy])


def _is_table(path: Path) -> bool:
    return plain_name(path).suffix.lower() in (".csv", ".tsv")


def _json_entries(path: Path) -> Generator[tuple[int, Any], None, None]:
    for line, text in enumerate(read_lines(path), start=1):
        if text.strip():
            yield line, parse_json(text, path, line)
