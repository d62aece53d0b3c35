"""Finds runtimes, and says how to install the engines that they need."""

from importlib.util import find_spec

from crossvet.engine.protocol import Runtime
from crossvet.errors import InputError
from crossvet.extensions import RUNTIMES


def find_runtime(name: str) -> Runtime:
    return RUNTIMES.find(name)


def runtime_names() -> list[str]:
    """Each runtime once, under the longest of its names."""
    by_length = sorted(RUNTIMES.entries.values(), key=lambda entry: len(entry.name))
    return sorted({entry.value: entry.name for entry in by_length}.values())


def all_runtimes() -> list[Runtime]:
    return [find_runtime(name) for name in runtime_names()]


def how_to_install(extra: str) -> str:
    return f"Install crossvet[{extra}]: in crossvet's checkout, run pip install '.[{extra}]'"


def require(extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise InputError(f"{module} is not installed. {how_to_install(extra)}")
