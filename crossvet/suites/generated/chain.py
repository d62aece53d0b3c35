"""Steps that follow one another, each of which shows in the result."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from crossvet.suites.generated.dice import Dice
from crossvet.suites.generated.draft import DeadEnd
from crossvet.suites.generated.rule import Rule, Run, Step

_TRIES = 200


class _Witness(NamedTuple):
    """A check on which a slip still shows."""

    slip: Run
    position: int
    """Of the step that slipped."""
    check: int
    state: Any


class Chain:
    """It takes a step only if every slip in it, and in each step before it, changes some check's state."""

    def __init__(
        self,
        dice: Dice,
        variables: str,
        states: list[Any],
        fits: Callable[[list[Any]], bool] = bool,
        numbers: Callable[[Any], Sequence[int]] = list,
    ) -> None:
        """`fits` keeps the states to a readable size. `numbers` gives those of a state, for `SEEN`."""
        self._dice, self._variables, self._fits, self._numbers = dice, variables, fits, numbers
        self.steps: list[Step] = []
        self._history = [states]
        self._witnesses: list[_Witness] = []

    @property
    def states(self) -> list[Any]:
        """One for each check, after the steps so far."""
        return self._history[-1]

    def grow(self, rules: Sequence[Rule], level: int, count: int = 1) -> "Chain":
        for _ in range(count):
            last = self.steps[-1].rule if self.steps else None
            drawn = (self._dice.pick(rules) for _ in range(_TRIES))
            if not any(rule.since <= level and rule is not last and self._takes(rule) for rule in drawn):
                raise DeadEnd
        return self

    def _seen(self) -> int:
        return self._dice.pick(self._numbers(self._dice.pick(self.states)) or [1])

    def _takes(self, rule: Rule) -> bool:
        step = rule.drawn(self._dice, self._variables, self._seen)
        run = step.run
        after = list(map(run, self.states))
        if after in self._history or not (rule.returns or self._fits(after)):
            return False
        witnesses = []
        for slip in step.slips():
            if not (found := self._witness(slip, len(self.steps), [], after)):
                return False
            witnesses.append(found)
        for slip, position, check, state in self._witnesses:
            if (state := run(state)) != after[check]:
                witnesses.append(_Witness(slip, position, check, state))
            elif found := self._witness(slip, position, [*self.steps[position + 1 :], step], after):
                witnesses.append(found)
            else:
                return False
        self.steps.append(step)
        self._history.append(after)
        self._witnesses = witnesses
        return True

    def _witness(self, slip: Run, position: int, later: list[Step], right: list[Any]) -> _Witness | None:
        for check, before in enumerate(self._history[position]):
            state = slip(before)
            for done, step in enumerate(later, position + 1):
                if state == self._history[done][check]:
                    break
                state = step.run(state)
            else:
                if state != right[check]:
                    return _Witness(slip, position, check, state)
        return None
