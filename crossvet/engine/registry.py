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


def all_runtimes() -> list[Runtime]:
    """Each runtime once, whatever its aliases."""
    runtimes = {runtime.name: runtime for runtime in map(find_runtime, _entry_points())}
    return [runtimes[name] for name in sorted(runtimes)]


def require(extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise InputError(
                f"{module} is not installed. Install crossvet[{extra}]: "
                f"in crossvet's checkout, run pip install '.[{extra}]'"
            )
