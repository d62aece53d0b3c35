"""Files of multiple-choice questions: Winogrande's and HellaSwag's."""

import re
from collections.abc import Generator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from crossvet.errors import InputError
from crossvet.files import digest, parse_json, plain_name, read_lines, validating
from crossvet.questions.multiple_choice import MultipleChoice
from crossvet.records.rows import Choice
from crossvet.suites.suite import LINES, TABLES, YAML, Suite, SuiteLoader, SuiteSource
from crossvet.suites.winogrande import WinograndeEntry, csv_entries


class HellaSwagEntry(BaseModel):
    """The start of a description, and several endings for it."""

    model_config = ConfigDict(defer_build=True)

    activity_label: str
    ctx_a: str
    ctx_b: str
    endings: list[str] = Field(min_length=2)
    label: int = Field(ge=0)

    @model_validator(mode="after")
    def _names_an_ending(self) -> "HellaSwagEntry":
        if self.label >= len(self.endings):
            raise ValueError(
                f"'label' is {self.label}, but the endings are numbered 0 to {len(self.endings) - 1}"
            )
        return self

    def question(self, number: int) -> MultipleChoice:
        context = _without_markup(f"{self.activity_label}: {self.ctx_a} {self.ctx_b.capitalize()}")
        choices = tuple(
            Choice(context=context, continuation=f" {ending}", text=ending)
            for ending in map(_without_markup, self.endings)
        )
        return MultipleChoice(f"HellaSwag/{number}", context, choices, self.label, is_normalised=True)


def _without_markup(text: str) -> str:
    """WikiHow's marks go, in the order that published scores depend on."""
    text = text.strip().replace(" [title]", ". ")
    # An unclosed bracket is matched too, or each of many would be tried to the end of the line.
    text = re.sub(r"\[[^\]\n]*(\])?", lambda mark: "" if mark[1] else mark[0], text)
    return text.replace("  ", " ")


_Form = type[WinograndeEntry] | type[HellaSwagEntry]


class _ChoiceFile(SuiteLoader):
    form: _Form

    def recognises(self, source: SuiteSource) -> bool:
        return self.form in choice_files(source).values()

    def load(self, source: SuiteSource, options: Mapping[str, Any]) -> Suite:
        """The questions are named by position, since the forms share no id."""
        path, *others = files = list(choice_files(source))
        if others:
            names = ", ".join(file.name for file in files)
            raise InputError(
                f"{source.path} holds several sets of questions ({names}). Give --suite one file."
            )
        questions: list[MultipleChoice] = []
        tidy = options.get("tidy", False)
        for line, fields in csv_entries(path) if _is_table(path) else _json_entries(path):
            if isinstance(fields, dict):  # a test set has its answers left blank
                fields = {
                    key: value
                    for key, value in fields.items()
                    if value != "" or key not in ("answer", "label")
                }
            with validating(f"{path}:{line}"):
                entry = self.form.model_validate(fields)
            if tidy and isinstance(entry, WinograndeEntry):
                entry = entry.tidied()
            questions.append(entry.question(len(questions)))
        if not questions:
            raise InputError(
                f"{path} holds no questions. Give each row an index, a sentence, two options and the answer."
            )
        content = [[each.fields["choices"], each.answer] for each in questions]
        return Suite.of(f"{source.name}-tidy" if tidy else source.name, questions, digest([content, tidy]))


class Winogrande(_ChoiceFile):
    form = WinograndeEntry
    options: Mapping[str, Any] = {"tidy": False}


class HellaSwag(_ChoiceFile):
    form = HellaSwagEntry


def choice_files(source: SuiteSource) -> dict[Path, _Form]:
    files = [] if source.files(*YAML) else source.files(*LINES) or source.files(*TABLES)
    return {file: form for file in files if (form := _form_of(file))}


def _form_of(path: Path) -> _Form | None:
    """By the first row. None if the file holds something else."""
    if _is_table(path):
        return WinograndeEntry
    with closing(_json_entries(path)) as entries:
        _, fields = next(entries, (0, None))
    keys = fields.keys() if isinstance(fields, dict) else set()
    if keys & {"endings", "ctx_a"}:
        return HellaSwagEntry
    return WinograndeEntry if keys & {"sentence", "option1"} else None


def _is_table(path: Path) -> bool:
    return plain_name(path).suffix.lower() in TABLES


def _json_entries(path: Path) -> Generator[tuple[int, Any], None, None]:
    for line, text in enumerate(read_lines(path), start=1):
        if text.strip():
            yield line, parse_json(text, path, line)
