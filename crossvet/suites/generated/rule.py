"""One thing that a statement can ask for, in words and in both languages."""

import json
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from crossvet.suites.generated.dice import Dice

Run = Callable[[Any], Any]
"""From one state to the next. It never changes the state that it is given."""

SEEN: Sequence[int] = ()
"""The choices of a constant that is taken from the checks' own values, so that it lies among them."""

_BLANK = re.compile(r"\$([a-z]+)")


class Rule:
    """Its texts have blanks, such as `$n`. Those in `choices` are constants, and the family fills the rest.

    `words` holds wordings between bars. Questions below the level `since` do not use the rule. One that
    `returns` a type ends the function. `near` holds Python that is nearly right, which the checks must catch.
    """

    def __init__(
        self,
        words: str,
        python: str,
        javascript: str,
        since: int = 1,
        returns: str = "",
        near: Sequence[str] = (),
        **choices: Sequence[Any],
    ) -> None:
        self.wordings, self.python, self.javascript = words.split("|"), python, javascript
        self.since, self.returns, self.near, self.choices = since, returns, near, choices

    def unlike(self, *near: str) -> "Rule":
        """Adds to `near`."""
        self.near = [*self.near, *near]
        return self

    def uses(self, variable: str) -> bool:
        return variable in self._words_of_code

    @cached_property
    def _words_of_code(self) -> set[str]:
        return set(re.findall(r"\w+", self.python))

    @cached_property
    def limits(self) -> list[str]:
        """The constants that something is compared with."""
        return re.findall(r"[<>]=? \$([a-z]+)", self.python)

    def drawn(self, dice: Dice, variables: str, seen: Callable[[], int] = int) -> "Step":
        """`variables` lists those that make up the state, as Python would unpack it."""
        constants = {name: dice.pick(among) if among else seen() for name, among in self.choices.items()}
        return Step(self, constants, variables, dice)


class Step:
    """A rule with its constants."""

    def __init__(self, rule: Rule, constants: dict[str, Any], variables: str, dice: Dice) -> None:
        self.rule, self.constants, self._variables = rule, constants, variables
        self.run, self._wording = self._run(rule.python, constants), dice.pick(rule.wordings)

    def _run(self, python: str, constants: dict[str, Any]) -> Run:
        return _compiled(python, self._variables, tuple(constants))(**constants)

    def slips(self) -> list[Run]:
        """What the checks must tell from the step: leaving it out, and each constant a little wrong."""
        slips: list[Run] = [] if self.rule.returns else [lambda state: state]
        slips += [self._run(python, self.constants) for python in self.rule.near]
        for name, value in self.constants.items():
            if isinstance(value, str):
                among = self.rule.choices[name]
                others = [among[among.index(value) - 1]]
            else:
                others = [value + 1, value - 1] if name in self.rule.limits else [value + 1]
            slips += [self._run(self.rule.python, {**self.constants, name: other}) for other in others]
        return slips

    def texts(self, names: Mapping[str, str]) -> tuple[str, str, str]:
        """In words, in Python and in JavaScript."""
        filling = {**names, **{name: _literal(value) for name, value in self.constants.items()}}
        rule = self.rule
        return filled(self._wording, filling), filled(rule.python, filling), filled(rule.javascript, filling)


def filled(text: str, filling: Mapping[str, str]) -> str:
    return _as_format(text).format_map(filling)


_literal = cache(json.dumps)


@cache
def _as_format(text: str) -> str:
    return _BLANK.sub(r"{\1}", text.replace("{", "{{").replace("}", "}}"))


@cache
def _compiled(python: str, variables: str, constants: tuple[str, ...]) -> Callable[..., Run]:
    """Compiling each question's solution would take longer than all the rest of drawing it.

    The code is a family's own, and holds nothing that a user or a model wrote.
    """
    body = textwrap.indent(f"{variables} = state\n{python}\nreturn {variables}", "  ")
    source = f"def make({', '.join(constants)}):\n def run(state):\n{body}\n return run"
    made: dict[str, Any] = {}
    exec(_BLANK.sub(r"\1", source), made)
    make: Callable[..., Run] = made["make"]
    return make
