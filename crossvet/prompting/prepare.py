"""Expands a suite and a template into a file of prompts."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crossvet.errors import InputError, suggest
from crossvet.files import StrPath
from crossvet.prompting.templates import PromptTemplate
from crossvet.records.naming import RESULTS, prepare_name
from crossvet.records.ndjson import write_rows
from crossvet.records.rows import FORMAT, LANGUAGE_TITLES, PromptRow, language_name
from crossvet.suites.finding import load_suite
from crossvet.suites.suite import Task

_FOR_TASKS = {
    "chat": "humaneval-chat",
    "completion": "humaneval-completion",
    "completion-input": "humaneval-completion",
}


@dataclass(frozen=True)
class Prepared:
    path: Path
    template: str
    rows: tuple[PromptRow, ...]

    @property
    def summary(self) -> str:
        return f"Expanded {len(self.rows)} {self.template} prompts to {self.path}"

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def prepare(
    interview: StrPath = "junior",
    template: StrPath | None = None,
    *,
    languages: str | Sequence[str] | None = None,
    chat: str | None = None,
    test: str | None = None,
    limit: int | None = None,
    output: StrPath | None = None,
    folder: StrPath | None = None,
) -> Prepared:
    """Write one prompt for each question and language.

    `chat` names a model whose chat template turns each prompt into a string. `test` picks one question
    and `limit` the first few. Without `output`, the file gets its usual name in `folder` or `results/`.
    """
    suite = load_suite(interview)
    if limit is not None and limit < 1:
        raise InputError(f"A limit of {limit} leaves no question. Give 1 or more.")
    questions = [suite.question(test)] if test else list(suite.questions.values())
    fields = {field for question in suite.questions.values() for field in question.text_fields}
    name = template or "chat"
    if isinstance(questions[0], Task):
        name = _FOR_TASKS.get(os.fspath(name), name)
    prompt_template = PromptTemplate(name, fields)

    rows, wanted, counts = [], _languages(languages), Counter[str]()
    for question in questions:
        for language in wanted:
            if (isinstance(question, Task) and question.language != language) or counts[language] == limit:
                continue
            counts[language] += 1
            values = {"name": question.name, "language": language, **question.text_fields}
            origin = {"suite": suite.reference, "template": prompt_template.name, "format": FORMAT}
            rows.append(
                PromptRow.model_validate({**values, **origin, "prompt": prompt_template.render(values)})
            )
    if not rows:
        raise InputError(f"{test or suite.name} has nothing in {' or '.join(wanted)}. Leave --language out.")
    if chat:
        rows = _with_chat_template(rows, chat)

    path = Path(output) if output else Path(folder or RESULTS, prepare_name(rows, chat))
    write_rows(path, rows)
    return Prepared(path, prompt_template.name, tuple(rows))


def _languages(asked: str | Sequence[str] | None) -> list[str]:
    spellings = asked.split(",") if isinstance(asked, str) else asked or LANGUAGE_TITLES
    names = list(dict.fromkeys(map(language_name, spellings)))
    for name in names:
        if name not in LANGUAGE_TITLES:
            raise InputError(f"Unknown language '{name}'. {suggest(name, LANGUAGE_TITLES)}")
    return names


def _with_chat_template(rows: list[PromptRow], model: str) -> list[PromptRow]:
    from crossvet.engine.hub import locate
    from crossvet.engine.protocol import Target
    from crossvet.engine.tokenizer import HubTokenizer
    from crossvet.records.rows import Message

    tokenizer = HubTokenizer(Target(model), locate(model))
    rendered = []
    for row in rows:
        messages = [Message(role="user", content=row.prompt)] if isinstance(row.prompt, str) else row.prompt
        fields = {"prompt": tokenizer.render_chat(messages, {}), "chat": model}
        rendered.append(PromptRow.model_validate(row.to_json() | fields))
    return rendered
