"""The files of rows that a command may replace, since it can make them again. They are told by content."""

import json
from collections.abc import Callable, Collection, Iterable

from crossvet.files import FileKind

_ANSWERS = {"answer", "loglikelihoods"}
# Other harnesses' samples and suites have a name, a language and a prompt too.
_SAMPLES_AND_TESTS = {"completion", "solution", "generation", "canonical_solution", "test", "tests"}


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
    is_ours = "format" in keys or _SAMPLES_AND_TESTS.isdisjoint(keys)
    return is_ours and {"name", "language", "prompt"}.issubset(keys) and _ANSWERS.isdisjoint(keys)


PROMPTS = FileKind("prompts", _rows_with(_is_prompt))
GRADES = FileKind("grades", _rows_with({"name", "status", "passed", "total"}.issubset))
EXPORT = FileKind("an export", _rows_with(lambda keys: set(keys) == {"task_id", "solution"}))
