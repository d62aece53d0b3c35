"""Chance that falls the same way on every machine."""

import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

from crossvet.files import digest

Item = TypeVar("Item")


class Dice:
    """Built on `random()` alone, since Python promises to keep no other method's results."""

    def __init__(self, *key: object) -> None:
        self._random = random.Random(int(digest(key), 16)).random

    def chance(self, share: float) -> bool:
        return self._random() < share

    def between(self, low: int, high: int) -> int:
        """Both ends are included."""
        return low + int(self._random() * (high - low + 1))

    def pick(self, items: Sequence[Item]) -> Item:
        return items[int(self._random() * len(items))]

    def picks(self, items: Sequence[Item], count: int) -> list[Item]:
        """An item may come up again."""
        roll, size = self._random, len(items)
        return [items[int(roll() * size)] for _ in range(count)]

    def shuffled(self, items: Iterable[Item]) -> list[Item]:
        return sorted(items, key=lambda _: self._random())
