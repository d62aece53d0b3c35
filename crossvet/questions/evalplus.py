"""What the plus sets' files leave out: the types that JSON lost, and which tasks have several results."""

from collections.abc import Callable
from typing import Any

Restore = Callable[[Any], Any]


def _same(value: Any) -> Any:
    return value


def _list_of(restore: Restore) -> Restore:
    return lambda items: [restore(item) for item in items]


def _tuple_of(restore: Restore) -> Restore:
    return lambda items: tuple(map(restore, items))


def _tuple_if_list(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _tuples_throughout(value: Any) -> Any:
    return tuple(map(_tuples_throughout, value)) if isinstance(value, list) else value


def _set_or_empty_dict(value: Any) -> Any:
    return set(value) if value and isinstance(value, list) else {}


# For each argument in turn. The last rule holds for all that follow.
_ARGUMENT_RULES: list[tuple[tuple[Restore, ...], str]] = [
    ((tuple,), "2 116 132 143 222 261 273 394 399 421 424 429 470 560 579 596 616 630 726 740 744 809"),
    ((tuple, _same), "250 307 405 446 617 720 763 808"),
    ((_same, tuple), "106 750"),
    ((_list_of(tuple),), "63 64 70 94 120 237 272 299 400 409 417 438 473 614 780"),
    ((_list_of(tuple), _same), "75 413 444 753"),
    ((_tuple_of(tuple),), "259 401 445"),
    ((_tuple_of(_tuple_if_list),), "278"),
    ((_tuples_throughout,), "580 615 791"),
    ((_list_of(_set_or_empty_dict),), "115"),
    ((lambda table: {key: tuple(value) for key, value in table.items()}, _same), "722"),
    ((float, complex), "124"),
    ((complex,), "252"),
]
_RULES = {f"Mbpp/{number}": rules for rules, numbers in _ARGUMENT_RULES for number in numbers.split()}

LARGE = ("Mbpp/255",)
"""Where a right result takes more memory than answers usually get."""

_ORACLES = {
    "HumanEval/32": "any_root",
    **{f"Mbpp/{number}": "any_order" for number in (2, 7, 111, 140, 232, 249, 579, 769)},
    **{f"Mbpp/{number}": "found_or_not" for number in (737, 787, 794)},
    "Mbpp/558": "or_padded_digits",
    "Mbpp/581": "or_upright_height",
}


def restored(task_id: str, cases: list[list[Any]]) -> list[list[Any]]:
    """The same list, if JSON lost nothing."""
    if not (rules := _RULES.get(task_id)):
        return cases
    return [[rules[min(n, len(rules) - 1)](argument) for n, argument in enumerate(case)] for case in cases]


def oracle_of(task_id: str) -> str | None:
    """Names a rule in `languages/python/oracles.py`, where more than one result is right."""
    return _ORACLES.get(task_id)
