"""Finds runtimes. Each is a plugin in the `crossvet.runtimes` entry-point group."""

from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec

from crossvet.engine.protocol import Runtime
from crossvet.errors import InputError, first_line, suggest


def _entry_points() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group="crossvet.runtimes")}


def find_runtime(name: str) -> Runtime:
    entries = _entry_points()
    if name not in entries:
        raise InputError(f"Unknown runtime '{name}'. {suggest(name, entries)}")
    try:
        runtime: Runtime = entries[name].load()()
    except Exception as error:  # a plugin is somebody else's code
        raise InputError(
            f"The runtime '{name}' ({entries[name].value}) failed to load: {first_line(error)}. "
            "Reinstall or remove its package."
        ) from error
    return runtime


def runtime_names() -> list[str]:
    """Each runtime once, under the longest of its names."""
    by_length = sorted(_entry_points().values(), key=lambda entry: len(entry.name))
    return sorted({entry.value: entry.name for entry in by_length}.values())


def all_runtimes() -> list[Runtime]:
    return [find_runtime(name) for name in runtime_names()]


def how_to_install(extra: str) -> str:
    return f"Install crossvet[{extra}]: in crossvet's checkout, run pip install '.[{extra}]'"


def require(extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise InputError(f"{module} is not installed. {how_to_install(extra)}")
