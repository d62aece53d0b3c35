"""Solutions with one small slip in each, of the kinds that models make."""

import re

_SWAPS = {
    "<": "<=",
    ">": ">=",
    "==": "!=",
    "===": "!==",
    "+": "-",
    "+=": "-=",
    "and": "or",
    "&&": "||",
    "min": "max",
    "True": "False",
    "true": "false",
    "any": "all",
    "some": "every",
    "floor": "ceil",
}
_SWAPS |= {new: old for old, new in _SWAPS.items()} | {"*": "+"}
# An operator counts only between spaces, which leaves out arrows, signs and unpacking.
_TOKEN = re.compile(
    r"""
      (?P<text>(?:\#|(?<![\w)\]]\ )//)\ .*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`)
    | (?<=\ )[-+*<>=!&|]+(?=\s) | \b[A-Za-z_]\w* | (?<![\w.])\d+(?![\w.])
    """,
    re.VERBOSE,
)


def mutants(code: str, most: int) -> list[tuple[str, str]]:
    """Each one's code and a description, spread evenly over the solution."""
    found = []
    for token in _TOKEN.finditer(code):
        old = token[0]
        if not token["text"] and (new := str(int(old) + 1) if old.isdigit() else _SWAPS.get(old)):
            line = code.count("\n", 0, token.start()) + 1
            found.append((code[: token.start()] + new + code[token.end() :], f"line {line}: {old} to {new}"))
    return found if len(found) <= most else [found[n * len(found) // most] for n in range(most)]
