"""What a language provides, and the terms in which it describes code."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

from crossvet.sandbox.program import Program

Role = Literal["answer", "large answer", "tests"]


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[str, ...]
    is_stub: bool = False
    """Its body does nothing, as where an explanation quotes the signature."""


@dataclass(frozen=True, eq=False)
class Statement:
    """A top-level statement that parses."""

    text: str
    binds: frozenset[str] = frozenset()
    changes: frozenset[str] = frozenset()
    """Names whose values it may alter in place, as in `table[0] = 1`."""
    uses: frozenset[str] = frozenset()
    """The outer names that it reads, from inside its functions too."""
    runs: frozenset[str] = frozenset()
    """The names that it calls as it loads."""
    functions: tuple[Function, ...] = ()
    is_import: bool = False
    is_example: bool = False
    """It prints, reads input or is a main block."""
    is_setup: bool = False
    """It acts on all the code without being named, as a wildcard import does."""


@dataclass(frozen=True)
class Prose:
    """Anything that is not code, a fence too."""

    text: str
    broken_function: str | None = None
    """The name of a function that starts here and does not parse."""


class Language(Protocol):
    name: str
    built_in_names: frozenset[str]

    def read(self, text: str) -> Iterator[Statement | Prose]:
        """Split text into code and prose, by parsing and never by running. Comments are neither."""

    def program(self, role: Role = "answer") -> Program:
        """The runner for the jail. Raises InputError if this machine lacks the interpreter."""

    def returning(self, function: Function, value: object) -> str:
        """A function that does nothing but return this value."""
