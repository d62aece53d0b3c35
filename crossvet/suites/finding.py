"""From what the user typed to a suite."""

import os
from pathlib import Path

from crossvet.errors import InputError, suggest
from crossvet.files import StrPath, bundled_folder, plain_name
from crossvet.suites.interview_yaml import read_questions
from crossvet.suites.published import PUBLISHED, obtain
from crossvet.suites.suite import Suite


def load_suite(name_or_path: StrPath) -> Suite:
    """A known name means that suite wherever you are; write `./junior` for a folder of that name."""
    source = os.fspath(name_or_path)
    bundled = {file.parent.name: file.parent for file in bundled_folder("crossvet_suites").glob("*/*.yaml")}
    if source in bundled:
        return Suite(source, source, read_questions(bundled[source]))
    if source in PUBLISHED:
        return Suite(source, source, read_questions(obtain(PUBLISHED[source])))
    path = Path(source)
    if not path.exists():
        raise InputError(
            f"{source}: no such suite. Give --interview a path or a suite's name. "
            f"{suggest(path.name, [*bundled, *PUBLISHED])}"
        )
    name = path.resolve().name if path.is_dir() else plain_name(path).stem
    return Suite(name, source, read_questions(path))
