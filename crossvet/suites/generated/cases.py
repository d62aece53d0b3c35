"""Rules among which each item of an input chooses by its tag, as commands do."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from crossvet.suites.generated.dice import Dice
from crossvet.suites.generated.draft import DeadEnd, indented
from crossvet.suites.generated.rule import Rule, Run, Step

_TRIES, _INPUTS_TRIED = 200, 12
_SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]


class Item(NamedTuple):
    tag: str
    operands: tuple[int, ...]


class Cases:
    """It takes a rule only with inputs on which every slip in the rule shows.

    Those inputs hold only the tags that it had by then, so no later rule can spoil them.
    """

    def __init__(
        self,
        dice: Dice,
        variables: str,
        start: tuple[Any, ...],
        finish: Run,
        known: Mapping[str, Run],
        operands: Callable[[], tuple[int, ...]] = tuple,
    ) -> None:
        """`variables` names an item's operands and then the state. `known` are tags that need no rule."""
        self._dice, self._variables, self._start, self._finish = dice, variables, start, finish
        self._runs, self._operands = dict(known), operands
        self.steps: dict[str, Step] = {}
        self.inputs: list[list[Item]] = []

    def grow(self, rules: Sequence[Rule], level: int, count: int, tags: Sequence[str]) -> "Cases":
        """When `tags` run out, it makes up words."""
        made_up = (each + self._dice.pick("xkpt") for each in _pairs(self._dice, count - len(tags)))
        for tag in [*self._dice.shuffled(tags), *made_up][:count]:
            drawn = (self._dice.pick(rules) for _ in range(_TRIES))
            if not any(
                rule.since <= level and self._is_fresh(rule) and self._takes(tag, rule) for rule in drawn
            ):
                raise DeadEnd
        return self

    def add_inputs(self, *sizes: int) -> "Cases":
        self.inputs += [self._items(self._dice.picks(list(self._runs), size)) for size in sizes]
        return self

    def result(
        self, items: Sequence[Item], runs: Mapping[str, Run] | None = None, finish: Run | None = None
    ) -> Any:
        """`runs` and `finish` stand in for the right ones."""
        runs, state = runs or self._runs, self._start
        for tag, operands in items:
            state = runs[tag](operands + state)[len(operands) :]
        return (finish or self._finish)(state)

    def branches(self, subject: str, names: Mapping[str, str]) -> tuple[list[str], str, str]:
        """Each rule's words, and the statement in each language that chooses among them by `subject`."""
        words, python, javascript = [], [], []
        for tag, step in self.steps.items():
            told, in_python, in_javascript = step.texts({**names, "tag": tag})
            words.append(told)
            python.append(f'if {subject} == "{tag}":\n{indented([in_python], "    ")}')
            javascript.append(f'if ({subject} === "{tag}") {{\n{indented([in_javascript], "  ")}\n}}')
        return words, "\nel".join(python), " else ".join(javascript)

    def _is_fresh(self, rule: Rule) -> bool:
        return all(step.rule is not rule for step in list(self.steps.values())[-6:])

    def _items(self, tags: Sequence[str]) -> list[Item]:
        return [Item(tag, self._operands()) for tag in tags]

    def _takes(self, tag: str, rule: Rule) -> bool:
        dice, step = self._dice, rule.drawn(self._dice, self._variables)
        runs = {**self._runs, tag: step.run}
        unseen, inputs = [{**runs, tag: slip} for slip in step.slips()], []
        for _ in range(_INPUTS_TRIED):
            items = self._items(dice.shuffled([tag, tag, *dice.picks(list(runs), dice.between(2, 6))]))
            right = self.result(items, runs)
            if len(left := [each for each in unseen if self.result(items, each) == right]) < len(unseen):
                inputs.append(items)
            if not (unseen := left):
                self._runs, self.steps[tag] = runs, step
                self.inputs += inputs
                return True
        return False


def _pairs(dice: Dice, count: int) -> list[str]:
    """Of syllables, with no pair twice."""
    pairs: dict[str, None] = {}
    while len(pairs) < count:
        pairs["".join(dice.picks(_SYLLABLES, 2))] = None
    return list(pairs)
