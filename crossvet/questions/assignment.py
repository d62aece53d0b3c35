"""The keys that any YAML question may have: `Task`, `Starter` and `Packages`, and its own texts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, field_validator

from crossvet.errors import suggest
from crossvet.extensions import LANGUAGES
from crossvet.files import StrPath
from crossvet.questions.question import Trial, template_or
from crossvet.records.rows import GradedRow, language_name

Value = TypeVar("Value")

_ROW_FIELDS = {*GradedRow.model_fields, "prompt", "Answer"}
_BY_LANGUAGE = {"Starter", "Packages", "Tests", "Solution"}


def by_language(given: Mapping[str, Value], noun: str) -> dict[str, Value]:
    """What stands under a misspelt or repeated language would never be used."""
    known: dict[str, Value] = {}
    for spelling, value in given.items():
        if (name := language_name(spelling)) not in LANGUAGES:
            raise ValueError(f"unknown language '{spelling}'. {suggest(name, LANGUAGES)}")
        if name in known:
            raise ValueError(f"'{spelling}' is a second {noun} in {name}. Remove one.")
        known[name] = value
    return known


def text_fields(keys: BaseModel) -> dict[str, str]:
    fields = {key: str(value) for key, value in keys if isinstance(value, str | int | float)}
    for key in keys.model_extra or {}:
        if key.capitalize() in type(keys).model_fields:
            raise ValueError(f"unknown key '{key}'. Did you mean '{key.capitalize()}'?")
    if taken := sorted(fields.keys() & _ROW_FIELDS):
        raise ValueError(f"crossvet uses the field '{taken[0]}' itself. Rename it.")
    return fields


class _ByLanguage(BaseModel):
    model_config = ConfigDict(defer_build=True)

    Starter: dict[str, str] = {}
    Packages: dict[str, list[str] | str] = {}

    @field_validator("Starter", "Packages")
    @classmethod
    def _by_known_language(cls, given: dict[str, Any]) -> dict[str, Any]:
        return by_language(given, "entry")


@dataclass(frozen=True)
class Assignment:
    text: str = ""
    """What the model is asked to do. Empty if the usual template says it from Signature, Input and Output."""
    starters: Mapping[str, str] = field(default_factory=dict)
    packages: Mapping[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, entry: Mapping[str, Any], fields: Mapping[str, str], is_a_module: bool = False
    ) -> "Assignment":
        """In a question of the released kind, such a key in another form is the suite's own text."""
        given = {key: entry[key] for key in _ByLanguage.model_fields if entry.get(key) is not None}
        missing = [key for key in ("Signature", "Input", "Output") if key not in fields]
        if is_a_module or missing:
            _check_the_keys(entry, given)
        else:
            given = {key: value for key, value in given.items() if _is_by_language(value)}
        keys = _ByLanguage.model_validate(given)
        packages = {name: [own] if isinstance(own, str) else own for name, own in keys.Packages.items()}
        if not missing and not (is_a_module or keys.Starter):
            return cls(packages=packages)
        return cls(_text(fields, missing), keys.Starter, packages)

    @property
    def is_a_task(self) -> bool:
        return bool(self.text)

    def template(self, asked: StrPath | None) -> StrPath:
        return template_or("task-chat", asked)

    def fields_in(self, language: str) -> dict[str, str]:
        if not self.is_a_task:
            return {}
        allowed = ", ".join(self.packages.get(language, ()))
        return {"Task": self.text, "Starter": self.starters.get(language, ""), "Packages": allowed}

    def fields_to_show(self, language: str) -> list[str]:
        return [key for key in ("Task", "Starter") if self.fields_in(language).get(key)]

    def packages_in(self, language: str) -> dict[str, bool]:
        imported = LANGUAGES[language].packages.imported_by(self.starters.get(language, ""))
        return dict.fromkeys(imported, False) | dict.fromkeys(self.packages.get(language, ()), True)

    def trials(self) -> Iterator[Trial]:
        return (Trial("trivial", name, code, f"the {name} starter") for name, code in self.starters.items())


def _check_the_keys(entry: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    for key, value in given.items():
        if not isinstance(value, dict):
            raise ValueError(f"'{key}': put it under the name of its language, as in {{python: ...}}.")
    for key in entry.keys() - _BY_LANGUAGE:
        if _is_by_language(entry[key]) and (
            meant := get_close_matches(str(key).capitalize(), _BY_LANGUAGE, 1)
        ):
            raise ValueError(f"unknown key '{key}'. Did you mean '{meant[0]}'?")


def _is_by_language(value: object) -> bool:
    return isinstance(value, dict) and any(language_name(str(key)) in LANGUAGES for key in value)


def _text(fields: Mapping[str, str], missing: list[str]) -> str:
    task, signature = fields.get("Task", "").strip(), fields.get("Signature")
    if not missing:
        usual = f"Write the function `{signature}` {fields['Input']}. It returns {fields['Output']}."
        return f"{task}\n\n{usual}".strip()
    if not task:
        raise ValueError(f"'{'Task' if len(missing) == 3 else missing[0]}' is missing. Add it.")
    return f"{task}\n\nThe function is `{signature}`." if signature and signature not in task else task
