"""Expands a suite and a template into a file of prompts."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from crossvet.errors import InputError, suggest
from crossvet.files import StrPath, refuse_half_characters
from crossvet.records.naming import RESULTS, prepare_name
from crossvet.records.ndjson import write_rows
from crossvet.records.rows import CHOICE_LANGUAGE, FORMAT, LANGUAGE_TITLES, Message, PromptRow, language_name
from crossvet.stages.prepare.templates import PromptTemplate
from crossvet.suites.finding import load_suite
from crossvet.suites.suite import MultipleChoice, Question, Suite, Task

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


@dataclass(frozen=True)
class Asked:
    """The flags of `prepare`."""

    template: StrPath | None = None
    languages: str | Sequence[str] | None = None
    chat: str | None = None
    test: str | None = None
    limit: int | None = None
    tidy: bool = False
    system: str | None = None

    def check(self, suites: Sequence[Suite]) -> None:
        """Refuses a flag that none of these suites takes."""
        if self.limit is not None and self.limit < 1:
            raise InputError(f"A limit of {self.limit} leaves no question. Give 1 or more.")
        if self.tidy and not any(suite.tidy for suite in suites):
            raise InputError("--tidy is for Winogrande alone. Leave it out.")
        languages = self.languages not in (None, [], CHOICE_LANGUAGE, [CHOICE_LANGUAGE])
        flags = {
            "--template": self.template,
            "--language": languages,
            "--chat": self.chat,
            "--system": self.system,
        }
        refuse_half_characters(self.system or "", "--system")
        for flag, given in flags.items():
            if given and all(suite.is_multiple_choice for suite in suites):
                raise InputError(f"{suites[0].name} is multiple choice, which takes no {flag}. Leave it out.")


def prepare(
    interview: StrPath = "junior",
    template: StrPath | None = None,
    *,
    languages: str | Sequence[str] | None = None,
    chat: str | None = None,
    test: str | None = None,
    limit: int | None = None,
    tidy: bool = False,
    system: str | None = None,
    output: StrPath | None = None,
    folder: StrPath | None = None,
) -> Prepared:
    """Write one prompt for each question and language.

    `chat` names a model whose chat template turns each prompt into a string. `test` picks one question
    and `limit` the first few. `tidy` corrects Winogrande's slips of spacing, punctuation and case.
    `system` is a system message to put before the template's messages.
    Without `output`, the file gets its usual name in `folder` or `results/`.
    """
    asked = Asked(template, languages, chat, test, limit, tidy, system)
    return next(prepare_each([interview], asked, output, folder))


def prepare_each(
    sources: Sequence[StrPath], asked: Asked, output: StrPath | None, folder: StrPath | None
) -> Iterator[Prepared]:
    suites = [load_suite(source, asked.tidy) for source in sources]
    asked.check(suites)
    return (prepare_suite(suite, asked, output, folder) for suite in suites)


def prepare_suite(suite: Suite, asked: Asked, output: StrPath | None, folder: StrPath | None) -> Prepared:
    questions = [suite.question(asked.test)] if asked.test else list(suite.questions.values())
    if suite.is_multiple_choice:
        chosen = [each for each in questions if isinstance(each, MultipleChoice)][: asked.limit]
        rows, chat = [_choice_row(question, suite) for question in chosen], None
    else:
        rows = _code_rows([each for each in questions if not isinstance(each, MultipleChoice)], suite, asked)
        rows = rows if asked.system is None else [_with_system(row, asked.system, asked.chat) for row in rows]
        rows, chat = _with_chat_template(rows, asked.chat) if asked.chat else rows, asked.chat
    path = Path(output) if output else Path(folder or RESULTS, prepare_name(rows, chat))
    write_rows(path, rows)
    return Prepared(path, rows[0].template or "multiple-choice", tuple(rows))


def _choice_row(question: MultipleChoice, suite: Suite) -> PromptRow:
    return PromptRow.model_validate(
        {
            "name": question.name,
            "language": CHOICE_LANGUAGE,
            "suite": suite.reference,
            "template": None,
            "format": FORMAT,
            "prompt": question.prompt,
            "choices": [choice.to_json() for choice in question.choices],
        }
    )


def _code_rows(questions: Sequence[Question | Task], suite: Suite, asked: Asked) -> list[PromptRow]:
    fields = {field for question in suite.code_questions for field in question.text_fields}
    name = asked.template or "chat"
    if isinstance(questions[0], Task):
        name = _FOR_TASKS.get(os.fspath(name), name)
    template = PromptTemplate(name, fields)

    rows, wanted, counts = [], _languages(asked.languages), Counter[str]()
    for question in questions:
        for language in wanted:
            if isinstance(question, Task) and question.language != language:
                continue
            if counts[language] == asked.limit:
                continue
            counts[language] += 1
            values = {"name": question.name, "language": language, **question.text_fields}
            origin = {"suite": suite.reference, "template": template.name, "format": FORMAT}
            rows.append(PromptRow.model_validate({**values, **origin, "prompt": template.render(values)}))
    if not rows:
        raise InputError(
            f"{asked.test or suite.name} has nothing in {' or '.join(wanted)}. Leave --language out."
        )
    return rows


def _languages(asked: str | Sequence[str] | None) -> list[str]:
    spellings = asked.split(",") if isinstance(asked, str) else asked or LANGUAGE_TITLES
    names = list(dict.fromkeys(map(language_name, spellings)))
    for name in names:
        if name not in LANGUAGE_TITLES:
            raise InputError(f"Unknown language '{name}'. {suggest(name, LANGUAGE_TITLES)}")
    return names


def _as_messages(row: PromptRow) -> list[Message]:
    return [Message(role="user", content=row.prompt)] if isinstance(row.prompt, str) else row.prompt


def _with_system(row: PromptRow, system: str, chat: str | None) -> PromptRow:
    if isinstance(row.prompt, str) and not chat:
        raise InputError(
            f"--system needs chat messages, and the template {row.template} gives plain text. "
            "Use a chat template, add --chat MODEL, or write the text into the template."
        )
    messages = [Message(role="system", content=system), *_as_messages(row)]
    return PromptRow.model_validate(row.to_json() | {"prompt": messages, "system": system})


def _with_chat_template(rows: list[PromptRow], model: str) -> list[PromptRow]:
    from crossvet.engine.hub import locate
    from crossvet.engine.protocol import Target
    from crossvet.engine.tokenizer import HubTokenizer

    tokenizer = HubTokenizer(Target(model), locate(model))
    rendered = []
    for row in rows:
        fields = {"prompt": tokenizer.render_chat(_as_messages(row), {}), "chat": model}
        fields |= {"assistant_prefill": row.prefill} if row.prefill else {}
        rendered.append(PromptRow.model_validate(row.to_json() | fields))
    return rendered
