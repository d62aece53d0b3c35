"""Jinja2 templates, checked for unknown variables before anything is rendered."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path

import jinja2
from jinja2 import meta, nodes
from jinja2.sandbox import SandboxedEnvironment
from pydantic import TypeAdapter, ValidationError

from crossvet.errors import InputError, first_line, suggest
from crossvet.files import StrPath, find_file, invalid, parse_json, plain_name, read_text
from crossvet.records.rows import Message, Prompt, Row
from crossvet.suites.suite import OPTIONAL_FIELDS

_JINJA = SandboxedEnvironment(undefined=jinja2.StrictUndefined)
# Kept apart from the templates, which are sent to other processes.
_compiled = lru_cache(maxsize=256)(_JINJA.from_string)


class TextTemplate:
    def __init__(self, source: str, place: str, variables: Collection[str]) -> None:
        self.source = source
        self._place = place
        known = {
            *variables,
            *OPTIONAL_FIELDS,
            "language",
            "name",
            *(["prompt"] if "task_prompt" in variables else []),
        }
        # A field that only some questions have is empty and false in the others.
        self._absent = dict.fromkeys(known, jinja2.Undefined())
        try:
            tree = _JINJA.parse(source)
            self.variables = meta.find_undeclared_variables(tree)
            _compiled(source)
        except jinja2.TemplateSyntaxError as error:
            raise InputError(
                f"{place}:{error.lineno}: broken template ({first_line(error)}). Correct the Jinja2 there."
            ) from error
        for node in tree.find_all(nodes.Name):
            if node.name in self.variables - known:
                raise InputError(
                    f"{place}:{node.lineno}: unknown variable '{node.name}'. {suggest(node.name, known)}"
                )

    def render(self, values: Mapping[str, str]) -> str:
        try:
            return _compiled(self.source).render(
                {**self._absent, "prompt": values.get("task_prompt"), **values}
            )
        except Exception as error:  # a template can raise whatever its expressions do
            raise InputError(
                f"{self._place}: failed on {values['name']} ({first_line(error)}). Correct the template."
            ) from error


class PromptTemplate:
    """A `.json` file gives chat messages. Any other gives a string."""

    def __init__(self, name_or_path: StrPath, variables: Collection[str]) -> None:
        path, self.name, source = _open(name_or_path)
        self._body: TextTemplate | list[tuple[Message, TextTemplate]]
        if plain_name(path).suffix.lower() == ".json":
            # Parsed first and filled in after, so that quotes and newlines in a question need no escaping.
            self._body = [
                (message, TextTemplate(message.content, f"{path}, message {number}", variables))
                for number, message in enumerate(_messages(source, path), start=1)
            ]
        else:
            self._body = TextTemplate(source, str(path), variables)
        if (
            re.search(rf"(?<!\{{)\{{({'|'.join(map(re.escape, variables))})\}}", source)
            and "{{" not in source
        ):
            raise InputError(f"{path}: single braces fill nothing in. Write a variable as {{{{Signature}}}}.")

    def render(self, values: Mapping[str, str]) -> Prompt:
        if isinstance(self._body, TextTemplate):
            return self._body.render(values)
        return [message.model_copy(update={"content": text.render(values)}) for message, text in self._body]


class OutputTemplate(TextTemplate):
    """Wraps a completion in the code that the prompt had already written."""

    def __init__(self, name_or_path: StrPath, variables: Collection[str]) -> None:
        path, self.name, source = _open(name_or_path)
        super().__init__(source, str(path), {*variables, "Answer"})
        if "Answer" not in self.variables:
            raise InputError(f"{path}: this output template would lose the answer. Add {{{{Answer}}}} to it.")

    def wrap(self, row: Row, answer: str) -> str:
        return self.render({**row.text_fields, "name": row.name, "language": row.language, "Answer": answer})


def _open(name_or_path: StrPath) -> tuple[Path, str, str]:
    path = find_file(name_or_path, "crossvet_prompts", "template")
    source = read_text(path)
    if not source.strip():
        raise InputError(f"{path} is empty. Write the template there.")
    return path, plain_name(path).stem, source


def _messages(source: str, path: Path) -> list[Message]:
    document = parse_json(source, path)
    if not document or not isinstance(document, list):
        raise InputError(
            f'{path}: expected a list of messages. Write [{{"role": "user", "content": "..."}}].'
        )
    try:
        return TypeAdapter(list[Message]).validate_python(document)
    except ValidationError as error:
        raise invalid(path, error) from error
