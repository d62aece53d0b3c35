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


def load_suite(name_or_path: StrPath, tidy: bool = False) -> Suite:
    """A known name means that suite wherever you are; write `./junior` for a folder of that name.

    `tidy` changes Winogrande alone. The suite's own `tidy` says whether it did.
    """
    source = os.fspath(name_or_path)
    if source in (bundled := _bundled()):
        return _read(source, source, bundled[source], tidy)
    if source in PUBLISHED:
        return _read(source, source, obtain(PUBLISHED[source]), tidy)
    path = Path(source)
    if not path.exists():
        next_step = suggest(path.name, suite_names())
        if source.lower() == "hellaswag":
            next_step = (
                "HellaSwag has no address to download from: give the path of your hellaswag_val.jsonl."
            )
        raise InputError(f"{source}: no such suite. Give --interview a path or a suite's name. {next_step}")
    name = path.resolve().name if path.is_dir() else plain_name(path).stem
    return _read(name, source, path, tidy)


def _read(name: str, source: str, path: Path, tidy: bool) -> Suite:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    suffixes = {file: plain_name(file).suffix.lower() for file in files if not file.name.startswith(".")}
    lines = [file for file, suffix in suffixes.items() if suffix in (".jsonl", ".ndjson")]
    tables = [file for file, suffix in suffixes.items() if suffix in (".csv", ".tsv")]
    if not (lines or tables) or {".yaml", ".yml"} & set(suffixes.values()):
        return Suite(name, source, *read_questions(path))

    from crossvet.suites.humaneval import read_tasks
    from crossvet.suites.multiple_choice import form_of, read_choices
    from crossvet.suites.winogrande import WinograndeEntry

    if source in PUBLISHED:  # a copy of the publishers' folder holds their other splits too
        lines = [file for file in lines if plain_name(file) in PUBLISHED[source].plain_names] or lines
    forms = {file: form for file in lines or tables if (form := form_of(file))}
    if not forms:
        return Suite(name, source, *read_tasks(lines))
    if len(forms) > 1:
        names = ", ".join(file.name for file in forms)
        raise InputError(f"{path} holds several sets of questions ({names}). Give --interview one file.")
    [(file, form)] = forms.items()
    tidy = tidy and form is WinograndeEntry
    return Suite(f"{name}-tidy" if tidy else name, source, *read_choices(file, form, tidy), tidy)
