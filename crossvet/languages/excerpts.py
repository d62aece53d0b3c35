"""Tells a new attempt from a piece of the old one, which an explanation quotes."""

import re
from collections.abc import Sequence

_LEFT_OUT = re.compile(
    r"(?:\#|//|/\*)[ (]*(?:\.\.\.|…)?[ (]*(?:rest of|same as (?:before|above)|remaining code|existing code)"
    r"|(?:\#|//)[ ]*(?:\.\.\.|…)[ ]*$",
    re.IGNORECASE | re.MULTILINE,
)


def is_excerpt(code: str, earlier: Sequence[str]) -> bool:
    """It says that it leaves lines out, or is a run of an earlier attempt's lines, or lacks their end.

    A correction that only removes a line from the middle is none of these.
    """
    own = _lines(code)

    def quotes(whole: list[str]) -> bool:
        last_return = [line for line in whole if line.startswith("return")][-1:]
        is_a_run = "\n".join(["", *own, ""]) in "\n".join(["", *whole, ""])
        return set(own) < set(whole) and (is_a_run or not set(last_return) <= set(own))

    return bool(_LEFT_OUT.search(code)) or any(quotes(_lines(each)) for each in earlier)


def _lines(code: str) -> list[str]:
    return [line for line in map(str.strip, code.splitlines()) if line and not line.startswith(("#", "//"))]
