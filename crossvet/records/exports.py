"""The files that other harnesses grade, which `evaluate --export` writes."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from crossvet.records.rows import GradedRow


@dataclass(frozen=True)
class ExportLayout:
    reader: str
    lines: Callable[[Iterable[GradedRow]], Iterator[str]]


def _samples(rows: Iterable[GradedRow]) -> Iterator[str]:
    return (json.dumps({"task_id": row.name, "solution": row.code}) + "\n" for row in rows)


def _custom_output(rows: Iterable[GradedRow]) -> Iterator[str]:
    codes: defaultdict[str, list[str]] = defaultdict(list)
    for row in rows:
        codes[row.name].append(row.code or "")
    yield json.dumps([{"question_id": name, "code_list": own} for name, own in codes.items()]) + "\n"


SAMPLES = ExportLayout("EvalPlus", _samples)
CUSTOM_OUTPUT = ExportLayout("LiveCodeBench", _custom_output)
