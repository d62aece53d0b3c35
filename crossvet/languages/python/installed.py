"""Where an installed Python package lies, with all that it depends on."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

_distributions_by_module = cache(metadata.packages_distributions)


@cache
def paths_of(name: str) -> tuple[str, ...]:
    """The name is pip's or the one that is imported, as scikit-learn or sklearn. Empty if it is absent."""
    paths, waiting, seen = set(_module_paths(name)), [name], set()
    if paths and not any(metadata.distributions(name=name)):
        waiting = list(_distributions_by_module().get(name, ()))
    while waiting:
        try:
            requirement = Requirement(waiting.pop())
            distribution = metadata.distribution(requirement.name)
        except (InvalidRequirement, metadata.PackageNotFoundError):
            continue
        if (key := (requirement.name.lower(), *sorted(requirement.extras))) not in seen:
            seen.add(key)
            paths.update(_own_paths(distribution, requirement.name))
            waiting += _needs(distribution, requirement.extras)
    return tuple(sorted(paths))


def _needs(distribution: metadata.Distribution, extras: set[str]) -> Iterator[str]:
    for text in distribution.requires or ():
        with suppress(InvalidRequirement):
            marker = Requirement(text).marker
            if not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
                yield text


def _own_paths(distribution: metadata.Distribution, name: str) -> Iterator[str]:
    # Read as text, since `files` makes an object of each of the thousands of lines.
    lines = (distribution.read_text("RECORD") or "").splitlines()
    for top in {line.partition(",")[0].partition("/")[0] for line in lines} - {"", "..", "__pycache__"}:
        if not top.endswith(".pth"):
            yield str(distribution.locate_file(top))
    # An editable package lies elsewhere, and Debian's record no files.
    for module in (distribution.read_text("top_level.txt") or name.replace("-", "_")).split():
        yield from _module_paths(module)


def _module_paths(name: str) -> Iterator[str]:
    if name.isidentifier() and name not in sys.stdlib_module_names:
        with suppress(ImportError, ValueError):
            if spec := find_spec(name):
                places = spec.submodule_search_locations or [spec.origin or ""]
                yield from (place for place in places if place and Path(place).exists())
