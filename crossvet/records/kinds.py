"""The files of rows that a command may replace, since it can make them again. They are told by content."""

import json
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import chain

from crossvet.files import FileKind

_ANSWERS = {"answer", "loglikelihoods"}
_PROMPT = {"name", "language", "prompt"}


def _rows_with(has_keys: Callable[[Collection[str]], bool]) -> Callable[[Iterable[str]], bool]:
    def holds(lines: Iterable[str]) -> bool:
        for number, line in enumerate(lines):
            try:
                row = json.loads(line)
            except (ValueError, RecursionError):
                return number > 0 and not line.endswith("\n")  # a copy that was cut off
            if not (isinstance(row, dict) and has_keys(row)):
                return False
        return True

    return holds


def _is_prompt(keys: Collection[str]) -> bool:
    """Other harnesses' samples and suites have these three too. `Signature` marks can-ai-code's prompts."""
    is_prepared = "format" in keys or "Signature" in keys or len(keys) == len(_PROMPT)
    return is_prepared and _PROMPT.issubset(keys) and _ANSWERS.isdisjoint(keys)


def _is_export(lines: Iterable[str]) -> bool:
    first = next(rest := iter(lines))
    if first.startswith('[{"question_id": '):
        with suppress(ValueError, RecursionError, TypeError):
            return all(set(each) == {"question_id", "code_list"} for each in json.loads(first)) and not any(
                rest
            )
    return _rows_with(lambda keys: set(keys) == {"task_id", "solution"})(chain([first], rest))


PROMPTS = FileKind("prompts", _rows_with(_is_prompt))
GRADES = FileKind("grades", _rows_with({"name", "status", "passed", "total"}.issubset))
EXPORT = FileKind("an export", _is_export)
