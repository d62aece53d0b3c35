"""Users' files: finding them, parsing them with errors that name the place, and replacing them whole."""

import gzip
import hashlib
import json
import os
import re
import zlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any, TextIO

import yaml
from platformdirs import user_cache_path
from pydantic import ValidationError

from crossvet.errors import CrossvetError, InputError, suggest

StrPath = str | os.PathLike[str]


def read_lines(path: Path) -> Iterator[str]:
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: this is not UTF-8 text (it may be UTF-16 or Latin-1). Save it as UTF-8."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: broken gzip ({error}). Copy the file again.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error


def read_text(path: Path) -> str:
    return "".join(read_lines(path))


def plain_name(path: Path) -> Path:
    """The file's name as it would be without gzip."""
    return Path(path.name.removesuffix(".gz"))


def parse_json(text: str, source: object, line: int | None = None) -> Any:
    """Parse a whole file, or the given line of one."""
    place = f"{source}:{line}" if line else source

    def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise InputError(f"{place}: the key '{key}' is given twice. Remove one.")
        return mapping

    try:
        return json.loads(text, object_pairs_hook=without_duplicates)
    except json.JSONDecodeError as error:
        if _runs_off_the_end(error):
            raise InputError(
                f"{source}:{line or error.lineno}: broken JSON: it is cut off, or lacks a closing quote or "
                "bracket. Copy or write the file again."
            ) from error
        raise InputError(
            f"{source}:{line or error.lineno}: broken JSON at column {error.colno} ({error.msg}). "
            "Look there for a missing quote or bracket, a comment, or a comma too many."
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{place}: JSON nested too deeply, or a huge number. Simplify it.") from error


def _runs_off_the_end(error: json.JSONDecodeError) -> bool:
    """True too for a cut inside a last word, number or escape."""
    return error.msg.startswith("Unterminated") or (
        error.pos > 0 and bool(re.fullmatch(r"[\w.+\\-]*\s*", error.doc[error.pos :]))
    )


_AMBIGUOUS_IN_YAML = re.compile(r"yes|no|on|off|[-+]?0\d+|.*:.*", re.IGNORECASE)


class _YamlLoader(yaml.CSafeLoader):
    """PyYAML keeps the last of two equal keys in silence, and reads 12:30 as 750 and `no` as false."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if (key.tag, key.value) in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key '{key.value}' is given twice", problem_mark=key.start_mark
                    )
                seen.add((key.tag, key.value))
        return super().construct_mapping(node, deep)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        value = super().construct_object(node, deep)
        if isinstance(value, int | float) and _AMBIGUOUS_IN_YAML.fullmatch(node.value):
            raise yaml.MarkedYAMLError(
                problem=f"{node.value} would be read as {json.dumps(value)}; write that, or put it in quotes",
                problem_mark=node.start_mark,
            )
        return value


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(read_text(path), _YamlLoader)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{path}{line}: broken YAML ({error.problem}). Check the keys, quotes and indentation there."
        ) from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: broken YAML ({error}). Correct or quote that value.") from error


def invalid(place: object, error: ValidationError) -> InputError:
    """The first thing that pydantic found wrong, in the user's terms."""
    problem = error.errors()[0]
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "missing":
        return InputError(f"{place}: '{key}' is missing. Add it.")
    if problem["type"] == "extra_forbidden":
        return InputError(f"{place}: unknown key '{key}'. Correct or remove it.")
    reason = (
        "expected a mapping"
        if problem["type"] == "model_type"
        else problem["msg"].removeprefix("Value error, ")
    )
    subject = f"'{key}': " if key else ""
    advice = "" if reason.endswith((".", "?")) else ". Correct it and try again."
    return InputError(f"{place}: {subject}{reason[0].lower()}{reason[1:]}{advice}")


def bundled_folder(package: str) -> Path:
    return Path(str(resources.files(package)))


def find_file(name_or_path: StrPath, package: str, kind: str) -> Path:
    """The file at this path, or else the one of this bare name that the package bundles."""
    path = Path(name_or_path)
    if path.exists() and not path.is_dir():
        return path
    bundled = {
        file.stem: file
        for file in bundled_folder(package).iterdir()
        if file.suffix in (".json", ".txt", ".yaml")
    }
    for stem, file in bundled.items():
        if str(name_or_path) in (stem, file.name):
            return file
    raise InputError(f"{path}: no such {kind}. Give a path or a bundled name. {suggest(path.stem, bundled)}")


def cache_folder() -> Path:
    return Path(os.environ.get("CROSSVET_CACHE") or user_cache_path("crossvet"))


def digest(value: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def make_room_for(path: Path) -> None:
    """Refuse an output that cannot be written, before any work is spent on it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path.parent}: {error.strerror}. Choose another --output.") from error
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file. Give --output a file's name.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path.parent} is read-only. Choose another place with --output.")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CrossvetError(
            f"{path}: cannot write ({error.strerror}). Free some space or choose another --output."
        ) from error


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[TextIO]:
    """A file that takes the place of `path` in one step, and only if it is written to the end.

    A `durable` one is on the disk by then, for a caller that is about to remove the only other copy.
    """
    make_room_for(path)
    scratch = path.with_name(f".{digest(path.name)}.{os.urandom(8).hex()}.tmp")
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with writing(path):
            with opener(scratch, "wt", encoding="utf-8", newline="\n") as file:
                yield file
            if durable:
                with scratch.open("r+b") as written:
                    os.fsync(written)
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def remove_scratch_files(path: Path) -> None:
    """Those of writers that were killed. Only the holder of the file's lock can know that they were."""
    for scratch in path.parent.glob(f".{digest(path.name)}.*.tmp"):
        scratch.unlink(missing_ok=True)


def write_lines(path: Path, lines: Iterable[str], durable: bool = False) -> None:
    with replacing(path, durable) as file:
        file.writelines(lines)
