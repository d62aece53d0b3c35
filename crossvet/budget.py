"""Bounds the time and memory that a template or a check's expression can take.

Both are written by users and run in this process. Work is counted and not timed, so that a busy machine
changes no result. Each value is paid for by its size whenever it is used, which bounds every operation that
takes time in step with its operands. The few others are paid for beforehand, by `_EXTRA`.
"""

import re
from collections.abc import Callable, Mapping, Sequence, Sized, ValuesView
from collections.abc import Set as AbstractSet
from itertools import permutations
from typing import Any

from crossvet.files import limits

STEP, ITEM = 100, 10  # and a character costs 1

# Not those that change a value in place, or whose result can outgrow what `_EXTRA` foresees.
METHODS = frozenset(
    """
    capitalize casefold center count decode endswith find index isalnum isalpha isascii isdecimal isdigit
    isidentifier islower isnumeric isprintable isspace istitle isupper join ljust lower lstrip partition
    removeprefix removesuffix replace rfind rindex rjust rpartition rsplit rstrip split splitlines startswith
    strip swapcase title upper zfill
    copy get items keys pop values
    difference intersection isdisjoint issubset issuperset symmetric_difference union
    as_integer_ratio bit_count bit_length conjugate hex is_integer
    """.split()  # noqa: SIM905
)

_COLLECTIONS = (list, tuple, AbstractSet, ValuesView)


class OverBudget(Exception):
    def __init__(self) -> None:
        super().__init__(f"it needs over {limits.WORK:,} units of work")


class Budget:
    def __init__(self) -> None:
        self._left = limits.WORK

    def spend(self, units: int) -> None:
        self._left -= units
        if self._left < 0:
            raise OverBudget

    def pay_for(self, value: Any) -> Any:
        self.spend(STEP + _size(value, self._left))
        return value

    def allow_for(self, value: object, uses: int) -> None:
        """For a value that is not the user's doing."""
        self._left += uses * _size(value, limits.WORK * uses)

    def foresee(self, operation: str, operands: Sequence[object]) -> None:
        """Call this before an operator, function, filter or method runs. A method's owner comes first."""
        sizes = sum(_size(operand, self._left) for operand in operands)
        self.spend(STEP + sizes)
        if operands and operation in _EXTRA:
            self.spend(_EXTRA[operation](operands, sizes))


def _size(value: object, most: int) -> int:
    """As if written out, so a list counts each time that it is held. Counting stops past `most`."""
    size, waiting = 0, [value]
    while waiting and size <= most:
        item = waiting.pop()
        if isinstance(item, str | bytes):
            size += len(item)
        elif isinstance(item, int):
            size += item.bit_length() // 3 + (item.bit_length() // 256) ** 2  # as long division takes
        elif isinstance(item, range):
            size += ITEM * len(item)
        elif item is not value and type(item).__name__ in ("LoopContext", "Macro"):
            return most + 1  # Jinja's, which hold values out of sight and have no place in a list
        elif isinstance(item, _COLLECTIONS):
            size += ITEM * len(item)
            waiting += item
        elif isinstance(item, Mapping):
            size += ITEM * len(item)
            waiting += (*item, *item.values())
    return size


def _numbers(operands: Sequence[object]) -> int:
    return sum(abs(operand) for operand in operands if isinstance(operand, int))


def _length(value: object) -> int:
    return len(value) if isinstance(value, Sized) else 1


def _repeating(operands: Sequence[object], sizes: int) -> int:
    repeats = any(isinstance(operand, Sized) for operand in operands)
    return sizes * _numbers(operands) if repeats else 0


def _raising(operands: Sequence[Any], _: int) -> int:
    base, exponent = operands
    if not isinstance(base, int) or not isinstance(exponent, int) or abs(base) < 2:
        return 0
    return (base.bit_length() * max(exponent, 0) // 256) ** 2


def _formatting(operands: Sequence[Any], sizes: int) -> int:
    """Any number in a format may be a width. With `*`, any number beside it may."""
    layout = operands[0].decode("latin-1") if isinstance(operands[0], bytes) else operands[0]
    if not isinstance(layout, str):
        return 0
    values = [each for operand in operands[1:] for each in (operand if type(operand) is tuple else [operand])]
    widths = sum(int(digits[1][:12]) for digits in re.finditer(r"([1-9]\d*)", layout))
    return widths + layout.count("%(") * sizes + layout.count("%") * STEP + ("*" in layout) * _numbers(values)


def _replacing(operands: Sequence[Any], sizes: int) -> int:
    texts: list[Any] = [each if isinstance(each, str | bytes) else str(each) for each in operands]
    text, *others = texts
    # Any may be the old text, since a filter takes its arguments by name too.
    pairs = permutations(
        [each for each in others[:3] if isinstance(each, bytes) == isinstance(text, bytes)], 2
    )
    return max((text.count(old) * len(new) for old, new in pairs), default=0)


def _joining(operands: Sequence[object], sizes: int) -> int:
    """A method has the separator first, and a filter the items."""
    texts = [each if isinstance(each, Sized) else str(each) for each in operands]
    return sum(
        _length(items) * (ITEM + (len(separator) if isinstance(separator, str | bytes) else 0))
        for place, items in enumerate(texts)
        for separator in texts[:place] + texts[place + 1 :] or [""]
    )


def _for_each_character(operands: Sequence[object], _: int) -> int:
    others = _numbers(operands[1:]) + sum(map(_length, operands[1:]))
    return _size(operands[0], limits.WORK) * max(others, ITEM)


def _searching(operands: Sequence[object], _: int) -> int:
    return _length(operands[0]) * sum(map(_length, operands[1:])) // STEP


def _summing(operands: Sequence[object], sizes: int) -> int:
    """Lists that are added up are copied at each step."""
    return (
        _length(operands[0]) * sizes // STEP if any(isinstance(each, Sized) for each in operands[1:]) else 0
    )


_EXTRA: dict[str, Callable[[Sequence[Any], int], int]] = {
    name: cost
    for names, cost in {
        "*": _repeating,
        "**": _raising,
        "% format odd even divisibleby": _formatting,  # Jinja's tests use %, on a text too
        "replace": _replacing,
        "join": _joining,
        "center ljust rjust zfill": lambda operands, _: _numbers(operands),
        "round": lambda operands, _: _numbers(operands[1:]) ** 2 // STEP,
        "indent list sort sorted tojson unique": _for_each_character,
        "lstrip rfind rindex rpartition rsplit rstrip strip trim": _searching,
        "sum": _summing,
    }.items()
    for name in names.split()
}
