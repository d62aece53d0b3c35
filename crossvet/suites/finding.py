"""From what the user typed to a suite."""

import os
from pathlib import Path

from crossvet.errors import InputError, suggest
from crossvet.files import StrPath, bundled_folder, plain_name
from crossvet.suites.interview_yaml import read_questions
from crossvet.suites.published import PUBLISHED, obtain
from crossvet.suites.suite import Suite


def _bundled() -> dict[str, Path]:
    return {file.parent.name: file.parent for file in bundled_folder("crossvet_suites").glob("*/*.yaml")}


def suite_names() -> list[str]:
    return [*_bundled(), *PUBLISHED]


def load_suite(name_or_path: StrPath) -> Suite:
    """A known name means that suite wherever you are; write `./junior` for a folder of that name."""
    source = os.fspath(name_or_path)
    if source in (bundled := _bundled()):
        return _read(source, source, bundled[source])
    if source in PUBLISHED:
        return _read(source, source, obtain(PUBLISHED[source]))
    path = Path(source)
    if not path.exists():
        raise InputError(
            f"{source}: no such suite. Give --interview a path or a suite's name. "
            f"{suggest(path.name, suite_names())}"
        )
    name = path.resolve().name if path.is_dir() else plain_name(path).stem
    return _read(name, source, path)


def _read(name: str, source: str, path: Path) -> Suite:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    suffixes = {file: plain_name(file).suffix.lower() for file in files if not file.name.startswith(".")}
    tasks = [file for file, suffix in suffixes.items() if suffix in (".jsonl", ".ndjson")]
    if tasks and not {".yaml", ".yml"} & set(suffixes.values()):
        from crossvet.suites.humaneval import read_tasks

        return Suite(name, source, *read_tasks(tasks))
    return Suite(name, source, *read_questions(path))
