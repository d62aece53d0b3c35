"""The HumanEval family's JSONL: HumanEval, HumanEvalPack, HumanEval+ and MBPP+."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crossvet.errors import InputError
from crossvet.extensions import QUESTION_KINDS
from crossvet.files import parse_json, read_lines
from crossvet.questions.question import Question
from crossvet.records.rows import in_usual_order
from crossvet.suites.multiple_choice import choice_files
from crossvet.suites.suite import LINES, YAML, Suite, SuiteLoader, SuiteSource, question_from
from crossvet.suites.unreadable import refuse


class HumanEvalJsonl(SuiteLoader):
    def recognises(self, source: SuiteSource) -> bool:
        """It takes any JSONL that no other format does, so that a faulty task is told what it lacks."""
        return bool(source.files(*LINES)) and not source.files(*YAML) and not choice_files(source)

    def load(self, source: SuiteSource, options: Mapping[str, Any]) -> Suite:
        tasks: dict[str, Question] = {}
        content, files = hashlib.sha256(), source.files(*LINES)
        for file in files:
            for line, text in enumerate(read_lines(file), start=1):
                if text.strip():
                    content.update(text.strip().encode())
                    task = _task(text, file, line)
                    if tasks.setdefault(task.name, task) is not task:
                        raise InputError(f"{file}:{line}: the task '{task.name}' is given twice. Rename one.")
        if not tasks:
            raise InputError(f"{files[0]} holds no tasks. Give a file with one on each line.")
        order = in_usual_order([task.languages[0] for task in tasks.values()])
        ordered = sorted(tasks.values(), key=lambda task: order.index(task.languages[0]))
        return Suite.of(source.name, ordered, content.hexdigest()[:16])


def _task(text: str, file: Path, line: int) -> Question:
    place = f"{file}:{line}"
    try:
        entry = parse_json(text, file, line)
        if not isinstance(entry, dict):
            raise InputError(f"{place}: expected a mapping. Correct it and try again.")
        if "task_id" not in entry:
            raise InputError(f"{place}: 'task_id' is missing. Add it, or install the plugin for this format.")
    except InputError as error:
        return refuse(place, error)
    kind = QUESTION_KINDS["asserts" if entry.get("base_input") in (None, {}) else "reference-inputs"]
    return question_from(kind, entry["task_id"], entry, place)
