"""Business rules: a price with tiers, surcharges, discounts and exceptions."""

import re
from itertools import product
from typing import NamedTuple

from crossvet.suites.generated.chain import Chain
from crossvet.suites.generated.dice import Dice
from crossvet.suites.generated.draft import Draft
from crossvet.suites.generated.rule import SEEN, Rule
from crossvet.suites.generated.wording import function_name, listed, numbered, taking, texts_of

_TOTALS = ("charge", "cost", "fare", "fee", "premium", "price", "rent", "toll")
_MEASURES = ("age", "days", "distance", "guests", "hours", "items", "nights", "quantity", "seats", "weight")
_FLAGS = ("express", "insured", "member", "prepaid", "student", "urgent", "weekend")
_KINDS, _KIND_NAMES = ("basic", "plus", "pro"), ("account", "contract", "plan", "tier")
_RATE, _AMOUNT, _FLAT = range(2, 10), range(3, 40), range(20, 100)

_BASES = (
    Rule("$n times $x|$x multiplied by $n", "$n * $x", "$x * $n", n=range(2, 30)),
    Rule("$m plus $n times $x|$n times $x, plus $m", "$m + $n * $x", "$x * $n + $m", n=_RATE, m=_FLAT),
    Rule(
        "$a if $x is greater than $n, and $b otherwise|$b if $x is at most $n, and $a otherwise",
        "$a if $x > $n else $b",
        "$x <= $n ? $b : $a",
        n=SEEN,
        a=range(60, 100),
        b=range(20, 60),
    ),
    Rule(
        "$a if $x is less than $n, and $b otherwise|$b if $x is at least $n, and $a otherwise",
        "$a if $x < $n else $b",
        "$x >= $n ? $b : $a",
        n=SEEN,
        a=range(20, 60),
        b=range(60, 100),
    ),
    Rule("$a if $flag is true, and $b otherwise", "$a if $flag else $b", "$flag ? $a : $b", a=_FLAT, b=_FLAT),
    Rule(
        "$a times $x if $flag is true, and $b times $x otherwise",
        "$a * $x if $flag else $b * $x",
        "$x * ($flag ? $a : $b)",
        near=["$a * $x"],
        a=_RATE,
        b=_RATE,
    ),
    Rule(
        "$a a unit for up to $n units of $x, plus $b a unit for any beyond that",
        "$a * min($x, $n) + $b * max($x - $n, 0)",
        "$x * $a + Math.max(0, $x - $n) * ($b - $a)",
        since=2,
        n=SEEN,
        a=range(6, 13),
        b=range(2, 6),
    ),
)
_STARTS = [
    Rule(
        "|".join(base.wordings),
        f"$total = {base.python}",
        f"let $total = {base.javascript};",
        base.since,
        "",
        [f"$total = {each}" for each in base.near],
        **base.choices,
    )
    for base in _BASES
]


class _Part(NamedTuple):
    words: str
    python: str
    javascript: str
    since: int = 2
    near: str = ""


_CONDITIONS = (
    _Part("$x is greater than $n", "$x > $n", "$x > $n"),
    _Part("$y is at least $n", "$y >= $n", "$y >= $n"),
    _Part("$y is less than $n", "$y < $n", "$y < $n"),
    _Part("$x is at most $n", "$x <= $n", "$x <= $n"),
    _Part("$flag is true", "$flag", "$flag"),
    _Part("$kind is $k", "$kind == $k", "$kind === $k"),
    _Part("$x is greater than $y", "$x > $y", "$y < $x", 3, "$x >= $y"),
    _Part("$y is divisible by $d", "$y % $d == 0", "$y % $d === 0", 3),
    _Part("the $total so far is even", "$total % 2 == 0", "$total % 2 === 0", 4),
)
_ACTIONS = (
    _Part("add $a", "$total += $a", "$total = $total + $a;"),
    _Part("subtract $a", "$total -= $a", "$total = $total - $a;"),
    _Part("add $r times $y", "$total += $r * $y", "$total += $y * $r;"),
    _Part("multiply the $total by $d", "$total *= $d", "$total = $d * $total;"),
    _Part(
        "lower the $total to $c if it is above that",
        "$total = min($total, $c)",
        "$total = Math.min($c, $total);",
        3,
    ),
    _Part(
        "raise the $total to $c if it is below that",
        "$total = max($total, $c)",
        "$total = Math.max($c, $total);",
        3,
    ),
    _Part(
        "take off a discount of $a percent, with the discount rounded down",
        "$total -= $total * $a // 100",
        "$total -= Math.floor(($a * $total) / 100);",
        3,
        "$total = $total * (100 - $a) // 100",
    ),
    _Part(
        "round the $total up to the nearest multiple of $r",
        "$total += -$total % $r",
        "$total = Math.ceil($total / $r) * $r;",
        4,
        "$total += $r - $total % $r",
    ),
)
_EXCEPTIONS = (
    None,
    None,
    _Part("$flag is true", "not $flag", "!$flag", 3),
    _Part("$kind is $e", "$kind != $e", "$kind !== $e", 3),
)
_CHOICES = {
    "n": SEEN,
    "k": _KINDS,
    "e": _KINDS,
    "d": range(2, 4),
    "a": _AMOUNT,
    "r": _RATE,
    "c": range(50, 200),
}


def _rule(condition: _Part, action: _Part, exception: _Part | None) -> Rule:
    parts = [condition, exception] if exception else [condition]
    words = f"if {condition.words}, {action.words}"
    if exception:
        words = (
            f"{words}. Skip this rule if {exception.words}|{words}. This does not apply if {exception.words}"
        )

    def python(tests: list[_Part]) -> str:
        return f"if {' and '.join(each.python for each in tests) or True}:\n    {action.python}"

    return Rule(
        words,
        python(parts),
        f"if ({' && '.join(each.javascript for each in parts)}) {action.javascript}",
        max(each.since for each in (*parts, action)),
        "",
        [python([each for each in parts if each is not left_out]) for left_out in parts]
        + [python(parts).replace(each.python, each.near) for each in (*parts, action) if each.near],
        **{name: among for name, among in _CHOICES.items() if re.search(rf"\${name}\b", python(parts))},
    )


_RULES = [
    _rule(condition, action, exception)
    for condition, action, exception in product(_CONDITIONS, _ACTIONS, _EXCEPTIONS)
    if not (exception and condition.words.split()[0] == exception.words.split()[0])
    and not ("$d" in condition.python and "$d" in action.python)
]
_TYPES = {"x": "int", "y": "int", "flag": "bool", "kind": "str"}
_VARIABLES = ", ".join([*_TYPES, "total"])


def _customers(dice: Dice) -> list[tuple[int, int, bool, str, int]]:
    """They come in pairs that differ by one, so that a limit can be tested from both sides."""
    xs = [low + dice.between(0, 3) for low in range(1, 31, 5)]
    kinds = dice.shuffled(product((True, False), _KINDS))
    pairs = zip(xs, dice.shuffled(xs), kinds, strict=True)
    return [(x + more, y + more, flag, kind, 0) for x, y, (flag, kind) in pairs for more in (0, 1)]


def _fits(states: list[tuple[int, int, bool, str, int]]) -> bool:
    return all(0 < state[-1] < 100_000 for state in states)


def draw(dice: Dice, level: int) -> Draft:
    x, y = dice.shuffled(_MEASURES)[:2]
    total = dice.pick(_TOTALS)
    names = {"x": x, "y": y, "flag": dice.pick(_FLAGS), "kind": dice.pick(_KIND_NAMES), "total": total}
    chain = Chain(dice, _VARIABLES, _customers(dice), _fits, lambda state: state[:2])
    chain.grow(_STARTS, level).grow(_RULES, level, level - 1)
    used = [name for name in _TYPES if any(step.rule.uses(name) for step in chain.steps)]
    quoted = {**{name: f"`{names[name]}`" for name in _TYPES}, "total": total}
    base, *rules = texts_of(chain.steps, quoted)[0]
    _, python, javascript = texts_of(chain.steps, names)
    kinds = listed([f'"{kind}"' for kind in _KINDS], "or")
    described = {
        "x": f"a positive integer `{x}`",
        "y": f"a positive integer `{y}`",
        "flag": f"a boolean {quoted['flag']}",
        "kind": f"a string {quoted['kind']} that is {kinds}",
    }
    order = dice.pick(
        ("worked out by these rules, in order", "after each of these rules has been applied in turn")
    )
    checks = {tuple(state[list(_TYPES).index(name)] for name in used): state[-1] for state in chain.states}
    return Draft(
        function_name(dice, total, ("calculate", "compute", "find", "get", "quote")),
        {names[name]: _TYPES[name] for name in used},
        "int",
        taking(dice, listed([described[name] for name in used])),
        numbered(f"the {total}, {order}", [f"it starts as {base}", *rules])
        if rules
        else f"the {total}, which is {base}",
        [*python, f"return {total}"],
        [*javascript, f"return {total};"],
        list(checks),
        list(checks.values()),
    )
