"""Values as tagged JSON, the only form in which they cross the sandbox's wall.

Decoding gives built-in types alone, so no method of an answer's object takes part in a verdict.
The sandbox imports this module, so it uses nothing but the standard library.
"""

import math
import numbers
from collections import deque
from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any

MOST_ITEMS = 4_000_000
_EXACT_IN_JAVASCRIPT = 2**53
_LONG = 64


class Opaque:
    """Stands for a value of some other type. It equals nothing."""

    def __init__(self, type_name: str) -> None:
        self._type_name = type_name

    def __repr__(self) -> str:
        return f"<{self._type_name}>"


def encode(value: object) -> Any:
    budget = MOST_ITEMS

    def convert(item: Any) -> Any:
        nonlocal budget
        is_flat = type(item) is list and len(item) > _LONG and _is_flat(item)
        budget -= len(item) if is_flat else 1
        if budget < 0:
            raise MemoryError(f"the result has over {MOST_ITEMS:,} items")
        if is_flat or item is None or isinstance(item, bool | str):
            return item
        if isinstance(item, int):
            return item if abs(item) < _EXACT_IN_JAVASCRIPT else {"int": hex(item)}
        if isinstance(item, float):
            return item if item - item == 0 else {"float": str(float(item))}
        if type(item).__module__ == "numpy" and hasattr(item, "tolist"):
            return convert(item.tolist())
        if isinstance(item, complex):
            return {"complex": [convert(item.real), convert(item.imag)]}
        if isinstance(item, numbers.Number) and hasattr(item, "__float__"):  # Decimal and Fraction
            return convert(float(item))
        if isinstance(item, bytes | bytearray):
            return {"bytes": item.hex()}
        if isinstance(item, Mapping):
            return {"dict": [[convert(key), convert(entry)] for key, entry in item.items()]}
        if isinstance(item, tuple):
            return {"tuple": [convert(entry) for entry in item]}
        if isinstance(item, set | frozenset):
            return {"set": [convert(entry) for entry in item]}
        if isinstance(item, list):
            return [convert(entry) for entry in item]
        if isinstance(item, range | deque | Iterator | KeysView | ValuesView | ItemsView):
            return {"iterator": [convert(entry) for entry in item]}
        return {"opaque": type(item).__name__}

    return convert(value)


def _is_flat(items: list[Any]) -> bool:
    """Whether JSON holds the list as it is, found without a step of Python for each item."""
    kinds = set(map(type, items))
    if kinds <= {int, float}:
        return max(map(abs, items)) < _EXACT_IN_JAVASCRIPT and math.isfinite(sum(items))
    return kinds <= {str}


def decode(data: Any) -> Any:
    """Raises ValueError for anything that `encode` could not have written."""
    try:
        return _decode(data)
    except (TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"not a value: {error}") from error


def _decode(data: Any) -> Any:
    match data:
        case None | bool() | int() | float() | str():
            return data
        case list():
            return data if len(data) > _LONG and _is_flat(data) else [_decode(item) for item in data]
        case {"undefined": True}:
            return None
        case {"iterator": list(items)}:
            return iter(_decode(items))
        case {"int": str(digits)} | {"bigint": str(digits)}:
            return int(digits, 16)
        case {"float": str(name)}:
            return float(name)
        case {"complex": [real, imaginary]}:
            return complex(_decode(real), _decode(imaginary))
        case {"bytes": str(digits)}:
            return bytes.fromhex(digits)
        case {"dict": list(pairs)} | {"map": list(pairs)}:
            return {_hashable(_decode(key)): _decode(item) for key, item in pairs}
        case {"tuple": list(items)}:
            return tuple(_decode(item) for item in items)
        case {"set": list(items)}:
            return {_hashable(_decode(item)) for item in items}
        case {"opaque": str(type_name)}:
            return Opaque(type_name[:80])
    raise ValueError("not a value")


def _hashable(value: Any) -> Any:
    """JavaScript's maps and sets take arrays and objects as keys."""
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    if isinstance(value, set):
        return frozenset(value)
    return Opaque("object") if isinstance(value, dict) else value
