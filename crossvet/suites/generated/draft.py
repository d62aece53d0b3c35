"""What a family draws: a statement, its solutions and its checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


class DeadEnd(Exception):
    """The draws so far lead to no sound question, so the family starts again."""


@dataclass(frozen=True)
class Draft:
    function: str
    parameters: Mapping[str, str]
    """Each one's type, by its name."""
    returns: str
    input: str
    output: str
    python: Sequence[str]
    """The statements of the function's body."""
    javascript: Sequence[str]
    arguments: Sequence[Sequence[Any]]
    """For each check."""
    results: Sequence[Any]

    @property
    def signature(self) -> str:
        return f"{self.function}({', '.join(self.parameters)})"

    @property
    def solutions(self) -> dict[str, str]:
        return {
            "python": f"def {self.signature}:\n{indented(self.python, '    ')}\n",
            "javascript": f"function {self.signature} {{\n{indented(self.javascript, '  ')}\n}}\n",
        }

    @property
    def is_trivial(self) -> bool:
        """Whether a constant, or one of the arguments, is always the result."""
        results = list(self.results)
        lazy_answers = [results[:1] * len(results), *map(list, zip(*self.arguments, strict=True))]
        return results in lazy_answers


def indented(statements: Sequence[str], indent: str) -> str:
    return indent + "\n".join(statements).replace("\n", "\n" + indent)
