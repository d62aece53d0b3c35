"""Filtering, grouping and ranking records, which have a name, an amount and a group."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from crossvet.suites.generated.chain import Chain
from crossvet.suites.generated.dice import Dice
from crossvet.suites.generated.draft import Draft
from crossvet.suites.generated.rule import SEEN, Rule
from crossvet.suites.generated.wording import function_name, listed, numbered, taking, texts_of

_Record = tuple[str, int, str]

_THINGS = ("job", "parcel", "part", "product", "sale", "task", "ticket")
_AMOUNTS = ("cost", "count", "price", "rating", "score", "size", "weight")
_GROUPINGS = ("district", "depot", "region", "team", "zone")
_NAMES = ("axle", "bolt", "cable", "drum", "fan", "gear", "hinge", "lamp")
_GROUPS = ("east", "north", "west")
_BONUS = range(2, 12)
_KEYS, _PLURALS = ("name", "amount", "group"), {"str": "lower-case strings", "int": "integers"}


def _keep(words: str, python: str, javascript: str, since: int = 2, **choices: Sequence[Any]) -> Rule:
    in_javascript = f"rows = rows.filter((r, _, all) => {javascript});"
    return Rule(words, f"rows = [r for r in rows if {python}]", in_javascript, since, "", (), **choices)


def _amount(words: str, python: str, javascript: str, since: int = 2, **choices: Sequence[Any]) -> Rule:
    return Rule(
        words,
        f"rows = [(r[0], {python}, *r[2:]) for r in rows]",
        f"rows = rows.map((r, _, all) => ({{ ...r, amount: {javascript} }}));",
        since,
        "",
        (),
        **choices,
    )


def _sort(words: str, key: str, comparison: str, since: int = 2) -> Rule:
    return Rule(
        f"sort the $things {words}, keeping the order of any that tie",
        f"rows = sorted(rows, key=lambda r: {key})",
        f"rows.sort((p, q) => {comparison});",
        since,
        near=[f"rows = sorted(rows[::-1], key=lambda r: {key})"],
    )


_STEPS = (
    _keep("keep the $things whose $amount is at least $n", "r[1] >= $n", "r.amount >= $n", n=SEEN),
    _keep("drop the $things whose $amount is greater than $n", "r[1] <= $n", "!(r.amount > $n)", n=SEEN),
    _keep("drop the $things named $a", "r[0] != $a", "r.name !== $a", a=_NAMES),
    _keep("drop the $things whose $group is $g", "r[2] != $g", "r.group !== $g", g=_GROUPS),
    _keep(
        "keep a $thing only if at least one other $thing has the same $group",
        "sum(o[2] == r[2] for o in rows) > 1",
        "all.some((o) => o !== r && o.group === r.group)",
        3,
    ),
    _keep(
        "keep a $thing only if no $thing of its $group has a greater $amount",
        "all(o[1] <= r[1] for o in rows if o[2] == r[2])",
        "!all.some((o) => o.group === r.group && o.amount > r.amount)",
        3,
    ).unlike("rows = [r for r in rows if r is max((o for o in rows if o[2] == r[2]), key=lambda o: o[1])]"),
    _amount("add $n to the $amount of every $thing", "r[1] + $n", "$n + r.amount", n=_BONUS),
    _amount(
        "add $n to the $amount of each $thing whose $group is $g",
        "r[1] + $n if r[2] == $g else r[1]",
        "r.amount + (r.group === $g ? $n : 0)",
        n=_BONUS,
        g=_GROUPS,
    ),
    _amount(
        "multiply the $amount of each $thing named $a by $n",
        "r[1] * $n if r[0] == $a else r[1]",
        "r.amount * (r.name === $a ? $n : 1)",
        n=range(2, 5),
        a=_NAMES,
    ),
    _amount(
        "add to each $amount the number of $things in that $thing's $group, itself included",
        "r[1] + sum(o[2] == r[2] for o in rows)",
        "r.amount + all.filter((o) => o.group === r.group).length",
        3,
    ),
    _amount(
        "replace all the $amounts at once with ranks, where a rank is 1 plus the number of greater $amounts",
        "1 + sum(o[1] > r[1] for o in rows)",
        "all.filter((o) => o.amount > r.amount).length + 1",
        4,
    ).unlike("rows = [(r[0], 1 + len({o[1] for o in rows if o[1] > r[1]}), r[2]) for r in rows]"),
    _sort("by $amount from highest to lowest", "-r[1]", "q.amount - p.amount"),
    _sort("by $amount from lowest to highest", "r[1]", "p.amount - q.amount"),
    _sort("alphabetically by name", "r[0]", "p.name.localeCompare(q.name)"),
    _sort("alphabetically by $group", "r[2]", "p.group.localeCompare(q.group)", 3),
    Rule("reverse the order of the $things", "rows = rows[::-1]", "rows.reverse();", 2),
    Rule(
        "keep the first $n $things, or all if there are fewer",
        "rows = rows[:$n]",
        "rows = rows.slice(0, $n);",
        since=2,
        n=range(3, 7),
    ),
    Rule(
        "of $things with the same name, keep only the first",
        "rows = [r for i, r in enumerate(rows) if all(o[0] != r[0] for o in rows[:i])]",
        "rows = rows.filter((r, _, all) => all.find((o) => o.name === r.name) === r);",
        since=3,
    ).unlike("rows = [r for i, r in enumerate(rows) if all(o[0] != r[0] for o in rows[i + 1 :])]"),
    Rule(
        "change the $group of each $thing named $a to $g",
        "rows = [(r[0], r[1], $g if r[0] == $a else r[2]) for r in rows]",
        "rows = rows.map((r) => (r.name === $a ? { ...r, group: $g } : r));",
        since=4,
        a=_NAMES,
        g=_GROUPS,
    ),
)


def _end(
    words: str, python: str, javascript: str, returns: str, since: int = 1, **choices: Sequence[Any]
) -> Rule:
    return Rule(words, f"return {python}", f"return {javascript};", since, returns, (), **choices)


def _totals(by: str, index: int, field: str, since: int) -> Rule:
    return _end(
        f"a dictionary from each {by} that occurs to the total $amount of its $things",
        f"{{r[{index}]: sum(o[1] for o in rows if o[{index}] == r[{index}]) for r in rows}}",
        f"rows.reduce((sums, r) => ({{ ...sums, [r.{field}]: (sums[r.{field}] ?? 0) + r.amount }}), {{}})",
        "dict[str, int]",
        since,
    ).unlike(f"return {{r[{index}]: r[1] for r in rows}}")


_ENDS = (
    _end(
        "the list of the names whose $amount is greater than $n, in order",
        "[r[0] for r in rows if r[1] > $n]",
        "rows.filter((r) => r.amount > $n).map((r) => r.name)",
        "list[str]",
        n=SEEN,
    ),
    _end(
        "the list of the names whose $amount is less than $n, in order",
        "[r[0] for r in rows if r[1] < $n]",
        "rows.flatMap((r) => (r.amount < $n ? [r.name] : []))",
        "list[str]",
        n=SEEN,
    ),
    _end(
        "the number of $things whose $amount is at least $n|how many $things have a $amount of $n or more",
        "sum(r[1] >= $n for r in rows)",
        "rows.filter((r) => r.amount >= $n).length",
        "int",
        n=SEEN,
    ),
    _end(
        "the total $amount of the $things named $a, or 0 if there are none",
        "sum(r[1] for r in rows if r[0] == $a)",
        "rows.reduce((sum, r) => (r.name === $a ? sum + r.amount : sum), 0)",
        "int",
        a=_NAMES,
    ),
    _end(
        'a list with a string of the form "name:$amount" for each $thing, in order',
        '[f"{r[0]}:{r[1]}" for r in rows]',
        'rows.map((r) => [r.name, r.amount].join(":"))',
        "list[str]",
    ),
    _end(
        "the name of the first $thing with the highest $amount, or null (None in Python) if there is none",
        "max(rows, key=lambda r: r[1])[0] if rows else None",
        "rows.find((r) => rows.every((o) => o.amount <= r.amount))?.name ?? null",
        "str | None",
        2,
    ).unlike("return max(rows[::-1], key=lambda r: r[1])[0] if rows else None"),
    _totals("name", 0, "name", 2),
    _totals("$group", 2, "group", 2),
    _end(
        'a list with a string of the form "$group/name/$amount" for each $thing, in order',
        '[f"{r[2]}/{r[0]}/{r[1]}" for r in rows]',
        'rows.map((r) => [r.group, r.name, r.amount].join("/"))',
        "list[str]",
        3,
    ),
)


def _table(dice: Dice, size: int) -> list[_Record]:
    columns = dice.picks(_NAMES, size), dice.picks(range(1, 16), size), dice.picks(_GROUPS, size)
    return list(zip(*columns, strict=True))


def _fits(tables: list[list[_Record]]) -> bool:
    return sum(map(len, tables)) >= 14 and all(row[1] < 10_000 for table in tables for row in table)


def draw(dice: Dice, level: int) -> Draft:
    thing, amount, group = dice.pick(_THINGS), dice.pick(_AMOUNTS), dice.pick(_GROUPINGS)
    names = {"thing": thing, "things": f"{thing}s", "amount": amount, "amounts": f"{amount}s", "group": group}
    tables = [_table(dice, size) for size in (8, 7, 6, 4, 1, 0)]
    chain = Chain(dice, "rows", tables, _fits, lambda rows: [row[1] for row in rows])
    chain.grow(_STEPS, level, level - 1).grow(_ENDS, level)
    (*steps, result), python, javascript = texts_of(chain.steps, names)
    has_groups = any("[2]" in step.rule.python for step in chain.steps)
    fields = {"name": "str", amount: "int", group: "str"} if has_groups else {"name": "str", amount: "int"}
    given = (_as_lines if level > 2 and dice.chance(0.4) else _as_columns)(thing, fields, tables)
    opening = "the outcome of these steps, done in order"
    return Draft(
        function_name(dice, f"{thing}s", ("analyse", "process", "query", "report", "review", "summarise")),
        given.parameters,
        chain.steps[-1].rule.returns,
        taking(dice, given.words),
        numbered(opening, [*steps, f"return {result}"]) if steps else result,
        [given.python, *python],
        [given.javascript, *javascript],
        given.arguments,
        chain.states,
    )


class _Given(NamedTuple):
    """How the records are passed."""

    parameters: dict[str, str]
    words: str
    python: str
    javascript: str
    arguments: list[list[Any]]


def _as_columns(thing: str, fields: dict[str, str], tables: list[list[_Record]]) -> _Given:
    parameters = {f"{field}s": f"list[{kind}]" for field, kind in fields.items()}
    described = [f"{name} ({_PLURALS[kind]})" for name, kind in zip(parameters, fields.values(), strict=True)]
    members = ", ".join(f"{key}: {name}[i]" for key, name in zip(_KEYS, parameters, strict=False))
    return _Given(
        parameters,
        f"the parallel lists {listed(described)}, with one position for each {thing}",
        f"rows = list(zip({', '.join(parameters)}))",
        f"let rows = names.map((_, i) => ({{ {members} }}));",
        [[[row[column] for row in table] for column in range(len(fields))] for table in tables],
    )


def _as_lines(thing: str, fields: dict[str, str], tables: list[list[_Record]]) -> _Given:
    return _Given(
        {"lines": "list[str]"},
        f'a list of strings, one for each {thing}, in the form "{",".join(fields)}", where the '
        f"{list(fields)[1]} is an integer and the rest is in lower case",
        'rows = [(name, int(amount), *rest) for name, amount, *rest in (line.split(",") for line in lines)]',
        'let rows = lines.map((line) => line.split(","));\n'
        "rows = rows.map(([name, amount, group]) => ({ name, amount: Number(amount), group }));",
        [[[",".join(map(str, row[: len(fields)])) for row in table]] for table in tables],
    )
