"""Turns files, folders and can-ai-code's compare YAML into a list of graded files."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from crossvet.errors import InputError
from crossvet.files import StrPath, plain_name, read_yaml, validating
from crossvet.records.naming import RESULTS


@dataclass(frozen=True)
class Source:
    path: Path
    label: str | None = None
    title: str | None = None
    """Of the list that named it."""


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    id: str | None = None
    eval: str
    short_name: str | None = None


class _Listing(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    title: str | None = None
    models: list[_Entry] = Field(min_length=1)


def find_sources(arguments: Iterable[StrPath]) -> list[Source]:
    sources: list[Source] = []
    for path in map(Path, arguments):
        if path.is_dir():
            sources += map(Source, _in_folder(path))
        elif plain_name(path).suffix.lower() in (".yaml", ".yml"):
            sources += _listed(path)
        elif path.suffix == ".partial":
            raise InputError(f"{path} is an unfinished interview, and is not graded. Run its command again.")
        else:
            sources.append(Source(path))
    return sources


def _in_folder(folder: Path) -> list[Path]:
    files = [
        file for file in sorted(folder.iterdir()) if plain_name(file).suffix.lower() in (".ndjson", ".jsonl")
    ]
    found = [file for file in files if file.name.startswith("eval_")] or [
        file for file in files if not file.name.startswith(("prepare_", "interview_", "."))
    ]
    if not found:
        raise InputError(f"{folder} holds no graded file. Run `crossvet evaluate`, or name the files.")
    return found


def _listed(path: Path) -> list[Source]:
    with validating(path):
        listing = _Listing.model_validate(read_yaml(path, names_under=("title", "id", "short_name")))
    # can-ai-code keeps these lists in compare/, beside results/.
    folders = (RESULTS, path.parent / RESULTS, path.resolve().parent.parent / RESULTS, path.parent)
    sources = []
    for entry in listing.models:
        found = next((folder / entry.eval for folder in folders if (folder / entry.eval).is_file()), None)
        if found is None:
            raise InputError(
                f"{path}: {entry.eval} is neither under results/ nor beside it. Correct the path."
            )
        sources.append(Source(found, entry.short_name or entry.id, listing.title))
    return sources
