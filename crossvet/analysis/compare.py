"""Pass counts by run and language."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from crossvet.errors import InputError
from crossvet.files import StrPath, plain_name
from crossvet.observer import Observer
from crossvet.records.ndjson import read_rows
from crossvet.records.rows import GradedRow
from crossvet.records.scores import Score


@dataclass(frozen=True)
class RunSummary:
    file: Path
    model: str | None
    runtime: str | None
    dtype: str | None
    params: str | None
    template: str | None
    suite: str | None
    languages: Mapping[str, Score]
    errors: int
    """Rows that could not be graded. They are in no score."""

    @property
    def score(self) -> Score:
        return sum(self.languages.values(), Score())

    def to_json(self) -> dict[str, Any]:
        languages = {language: vars(score) for language, score in self.languages.items()}
        return {**vars(self), "file": str(self.file), "languages": languages}


@dataclass(frozen=True)
class Comparison:
    runs: Sequence[RunSummary]

    @property
    def table(self) -> pd.DataFrame:
        """One row for each run and language."""
        return pd.DataFrame(
            {**run.to_json(), "language": language, **vars(score)}
            for run in self.runs
            for language, score in run.languages.items()
        ).drop(columns="languages", errors="ignore")

    def to_json(self) -> dict[str, Any]:
        return {"runs": [run.to_json() for run in self.runs]}


def compare(files: StrPath | Iterable[StrPath], *, observer: Observer | None = None) -> Comparison:
    """Summarise graded files, in the order given. A folder stands for the `eval_*` files in it."""
    paths = list(_graded_files([files] if isinstance(files, str | os.PathLike) else files))
    if not paths:
        raise InputError("There is nothing to compare. Give files that `crossvet evaluate` wrote.")
    runs, coverage = [], set()
    for path in paths:
        frame = pd.DataFrame(map(_facts, read_rows(path, GradedRow)))
        runs.append(_summary(path, frame))
        coverage.add(frozenset(zip(frame["name"], frame["language"], strict=True)))
    if len(coverage) > 1:
        (observer or Observer()).warn(
            "These runs answer different questions, so their scores do not compare."
        )
    return Comparison(runs)


def _graded_files(files: Iterable[StrPath]) -> Iterator[Path]:
    for path in map(Path, files):
        if not path.is_dir():
            yield path
        elif found := [
            file for file in path.glob("eval_*") if plain_name(file).suffix in (".ndjson", ".jsonl")
        ]:
            yield from sorted(found)
        else:
            raise InputError(
                f"{path} holds no eval_*.ndjson file. Run `crossvet evaluate`, or name the files."
            )


def _facts(row: GradedRow) -> dict[str, object]:
    suite = row.grading.suite if row.grading else row.suite
    return {
        **{field: getattr(row, field) for field in ("name", "language", "model", "runtime", "template")},
        **{field: getattr(row, field) for field in ("passed", "total", "status")},
        "dtype": row.run.dtype if row.run else None,
        "params": row.params_name,
        "suite": suite.name if suite else None,
    }


def _summary(path: Path, frame: pd.DataFrame) -> RunSummary:
    def label(column: str) -> str | None:
        values = frame[column].dropna().unique()
        return ", ".join(values) if len(values) <= 3 and len(values) else ("several" if len(values) else None)

    failed = frame["status"] == "ERROR"
    points = frame[~failed].groupby("language", sort=False)[["passed", "total"]].sum()
    return RunSummary(
        path,
        **{column: label(column) for column in ("model", "runtime", "dtype", "params", "template", "suite")},
        languages={
            str(language): Score(int(row["passed"]), int(row["total"])) for language, row in points.iterrows()
        },
        errors=int(failed.sum()),
    )
