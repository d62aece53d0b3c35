"""Whether this machine will be able to grade, asked before hours go into the answers."""

from contextlib import closing
from pathlib import Path

from crossvet.errors import InputError
from crossvet.grading.questions import QuestionFinder
from crossvet.languages.registry import LANGUAGES
from crossvet.records.ndjson import numbered_rows
from crossvet.records.rows import PromptRow
from crossvet.sandbox.pool import Sandbox
from crossvet.sandbox.program import SandboxError


def check_language(name: str) -> None:
    try:
        with closing(Sandbox()) as sandbox:
            sandbox.start(LANGUAGES[name].program()).close()
    except SandboxError as error:
        raise InputError(error.advice) from error


def check_gradable(prompts: Path) -> None:
    finder, languages = QuestionFinder(prompts, ()), set()
    for line, row in numbered_rows(prompts, PromptRow):
        finder.find(row, line)
        languages.add(row.language)
    for name in sorted(languages):
        check_language(name)
