"""The HumanEval family's JSONL: HumanEval, HumanEvalPack, HumanEval+ and MBPP+."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, FiniteFloat, ValidationError, field_validator

from crossvet.errors import InputError
from crossvet.files import invalid, parse_json, read_lines
from crossvet.records.rows import task_language
from crossvet.suites.evalplus import LARGE, oracle_of, restored
from crossvet.suites.suite import Inputs, Signature, Task

_DECLARATION = {
    "python": re.compile(r"^def (\w+)", re.MULTILINE),
    "javascript": re.compile(r"^(?:const|let|var|function) ([\w$]+)", re.MULTILINE),
}
_PARAMETERS = re.compile(r"\((?:[^()]|\([^()]*\))*\)")


class _Entry(BaseModel):
    task_id: str
    prompt: str
    entry_point: str
    canonical_solution: str
    test: str | None = None
    base_input: Any = None
    plus_input: Any = None
    atol: FiniteFloat = 0.0

    @field_validator("base_input", "plus_input")
    @classmethod
    def _holds_lists_of_arguments(cls, cases: object) -> object:
        """Pydantic's own check would copy them all."""
        if cases not in (None, {}) and not (isinstance(cases, list) and set(map(type, cases)) <= {list}):
            raise ValueError("expected a list that holds a list of arguments for each call")
        return cases


def read_tasks(files: Sequence[Path]) -> tuple[dict[str, Task], str]:
    """The tasks, and their digest."""
    tasks: dict[str, Task] = {}
    content = hashlib.sha256()
    for file in files:
        for line, text in enumerate(read_lines(file), start=1):
            if not text.strip():
                continue
            content.update(text.strip().encode())
            try:
                entry = _Entry.model_validate(parse_json(text, file, line))
            except ValidationError as error:
                raise invalid(f"{file}:{line}", error) from error
            if entry.task_id in tasks:
                raise InputError(f"{file}:{line}: the task '{entry.task_id}' is given twice. Rename one.")
            if entry.test is None and not isinstance(entry.base_input, list):
                raise InputError(f"{file}:{line}: the task has neither 'test' nor 'base_input'. Add one.")
            tasks[entry.task_id] = _task(entry)
    if not tasks:
        raise InputError(f"{files[0]} holds no tasks. Give a file with one on each line.")
    # Python first, as in every other suite.
    return dict(sorted(tasks.items(), key=lambda item: item[1].language != "python")), content.hexdigest()[
        :16
    ]


def _task(entry: _Entry) -> Task:
    language = task_language(entry.task_id)
    solution = entry.prompt + entry.canonical_solution
    declarations = list(_DECLARATION[language].finditer(entry.prompt))
    # The prompt's own name counts: HumanEvalPack misspells one entry_point.
    name = declarations[-1][1] if declarations and language == "javascript" else entry.entry_point
    own = next((each for each in _DECLARATION[language].finditer(solution) if each[1] == name), None)
    parameters = _PARAMETERS.search(solution, own.end()) if own else None
    signature = Signature.parse(name + parameters[0]) if parameters else None
    helpers = entry.prompt[: own.start()] if own and own.start() < len(entry.prompt) else ""
    return Task(
        entry.task_id,
        language,
        signature or Signature(name, ()),
        entry.prompt,
        helpers,
        solution,
        _tests(entry),
    )


def _tests(entry: _Entry) -> str | Inputs:
    if entry.base_input is None:
        test = entry.test or ""
        is_only_defined = re.search(r"^def check\(", test, re.MULTILINE) and "\ncheck(" not in test
        return f"{test}\ncheck({entry.entry_point})\n" if is_only_defined else test
    raw = entry.base_input, list(entry.plus_input or [])  # one task of MBPP+ has {} for none
    base, plus = (restored(entry.task_id, cases) for cases in raw)
    return Inputs(
        base,
        plus,
        entry.atol,
        oracle_of(entry.task_id),
        is_json=base is entry.base_input,
        is_large=entry.task_id in LARGE,
    )
