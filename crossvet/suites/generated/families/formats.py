"""Reading and writing a made-up notation for a list of integers."""

from crossvet.suites.generated.cases import Cases, Item
from crossvet.suites.generated.dice import Dice
from crossvet.suites.generated.draft import DeadEnd, Draft, indented
from crossvet.suites.generated.rule import Rule, Step
from crossvet.suites.generated.wording import function_name, numbered, taking

_SUBJECTS = ("code", "entry", "line", "message", "packet", "record", "row", "script", "spec", "text")
_LISTS = ("counts", "ids", "numbers", "ports", "sizes", "values")
_SEPARATORS = ",;|/: "
_TAGS = "!#$%&*=?@^_~kmqrwxz"
_JOINS = ("-", "+", ", ", "; ", " | ", "/", ":", " ", " > ", "_")
_AMOUNT = range(2, 13)


def _adds(words: str, python: str, javascript: str, since: int = 2, **choices: range) -> Rule:
    return Rule(words, f"values = values + {python}", f"values.push({javascript});", since, "", (), **choices)


# Each wording starts with the item's shape, in which A and B stand for numbers.
_FORMS = (
    _adds('"A$tag" stands for A times $n', "[a * $n]", "$n * a", n=_AMOUNT),
    _adds('"A$tag" stands for A plus $n', "[a + $n]", "$n + a", n=_AMOUNT),
    _adds('"$tagB" stands for minus B', "[-b]", "0 - b"),
    _adds('"$tagB" stands for $n copies of B', "[b] * $n", "...Array($n).fill(b)", n=range(2, 4)),
    _adds('"$tag" alone stands for $n', "[$n]", "$n", n=range(100)),
    _adds('"A$tagB" stands for A minus B', "[a - b]", "a - b"),
    _adds('"A$tagB" stands for A times $n plus B', "[a * $n + b]", "b + $n * a", 3, n=_AMOUNT),
    _adds('"A$tagB" stands for two values, B and then A', "[b, a]", "b, a", 3),
    _adds(
        '"A$tagB" stands for the integers from A up to and including B, and for none if A is greater than B',
        "list(range(a, b + 1))",
        "...Array.from({ length: b - a + 1 }, (_, i) => a + i)",
        3,
    ).unlike(
        "values = values + list(range(min(a, b), max(a, b) + 1))", "values = values + list(range(a, b))"
    ),
    _adds(
        '"$tagB" stands for B plus the last of the values so far, or for B if there is none',
        "[b + sum(values[-1:])]",
        "(values.at(-1) ?? 0) + b",
        3,
    ),
    _adds('"$tag" alone stands for the number of values so far', "[len(values)]", "values.length", 3),
    Rule(
        '"$tag" alone removes the last of the values so far, if there is one',
        "values = values[:-1]",
        "values.pop();",
        since=3,
        near=["values = values[:-2]"],
    ),
    Rule(
        '"A$tag" puts A in front of all the values so far',
        "values = [a] + values",
        "values.unshift(a);",
        since=4,
        near=["values = values + [a]"],
    ),
    Rule(
        '"$tagB" adds B to each of the values so far, and is no value itself',
        "values = [v + b for v in values]",
        "values.forEach((v, i) => (values[i] = v + b));",
        since=4,
    ),
)


def _joined(words: str, python: str, javascript: str, since: int = 1, **choices: tuple[str, ...]) -> Rule:
    return Rule(
        words,
        f"return $j.join({python} for v in $values)",
        f"return $values.map((v) => {javascript}).join($j);",
        since,
        "str",
        (),
        j=_JOINS,
        **choices,
    )


_WRITERS = (
    _joined(
        "the $values as one string, with $j between them|a string of the $values joined by $j",
        "str(v)",
        "String(v)",
    ),
    _joined(
        "one string of the $values, each with $p in front, joined by $j",
        "$p + str(v)",
        "$p.concat(v)",
        p=("#", "$", "@", "id", "n", "x"),
    ),
    _joined(
        "one string of the $values, each followed by $p, joined by $j",
        "str(v) + $p",
        "String(v) + $p",
        p=("%", "!", "px", "kg", "s", "ms"),
    ),
    _joined(
        "one string of the $values joined by $j, in which a negative one has $p in place of its minus sign",
        'str(v).replace("-", $p)',
        "(v < 0 ? $p + String(-v) : String(v))",
        3,
        p=("n", "~", "neg", "m"),
    ),
    Rule(
        "one string of the $values joined by $j, each written as its position counted from $n, then $p, "
        "then the value",
        "return $j.join(str(i) + $p + str(v) for i, v in enumerate($values, $n))",
        "return $values.map((v, i) => [i + $n, v].join($p)).join($j);",
        since=4,
        returns="str",
        j=_JOINS[2:5],
        p="=:@",
        n=range(2),
    ),
)
_READERS = (
    Rule(
        "the list of its integers|its integers as a list",
        "return $values",
        "return $values;",
        returns="list[int]",
    ),
    Rule(
        "the sum of its integers|the total of its integers",
        "return sum($values)",
        "return $values.reduce((sum, v) => sum + v, 0);",
        returns="int",
    ),
)
_AS_A_LIST = Rule(
    "the $values as a list of integers", "return $values", "return $values;", returns="list[int]"
)


def draw(dice: Dice, level: int) -> Draft:
    writers = [each for each in _WRITERS if each.since <= level]
    if level > 1:
        return _reading(dice, level, dice.pick([_AS_A_LIST] * 3 + writers))
    return (
        _reading(dice, level, dice.pick(_READERS)) if dice.chance(0.4) else _writing(dice, dice.pick(writers))
    )


def _writing(dice: Dice, rule: Rule) -> Draft:
    name, step = dice.pick(_LISTS), rule.drawn(dice, "values")
    words, python, javascript = step.texts({"values": name})
    lists = [dice.picks(range(120), size) for size in (5, 4, 3, 2, 1, 0)]
    return Draft(
        function_name(dice, name, ("encode", "format", "render", "show", "write")),
        {name: "list[int]"},
        "str",
        taking(dice, dice.pick(("a list of integers", f"a list of integer {name}"))),
        words,
        [python],
        [javascript],
        [[each] for each in lists],
        list(map(step.run, lists)),
    )


def _reading(dice: Dice, level: int, last: Rule) -> Draft:
    text, separator, end = dice.pick(_SUBJECTS), dice.pick(_SEPARATORS), last.drawn(dice, "(values,)")
    cases = Cases(
        dice,
        "a, b, values",
        ([],),
        end.run,
        {"": lambda state: (0, 0, [*state[2], state[0]])},
        lambda: (dice.between(0, 14), dice.between(0, 14)),
    )
    cases.grow(_FORMS, level, level - 1, _TAGS).add_inputs(7, 5, 3, 2, 1)
    results = list(map(cases.result, cases.inputs))
    if any(results == [cases.result(items, finish=slip) for items in cases.inputs] for slip in end.slips()):
        raise DeadEnd
    result, python, javascript = end.texts({"values": "values"})
    between = f'separated by "{separator}"'
    if level == 1:
        what, output = f"a string of one or more integers {between}", result
        reading = (
            f'values = [int(item) for item in {text}.split("{separator}")]',
            f'const values = {text}.split("{separator}").map(Number);',
        )
    else:
        forms, *branches = cases.branches("mark", {})
        what = f"a string of one or more items {between}"
        output = numbered(
            f"{result}. The items give the values, from left to right. "
            "A capital letter stands for a number in digits",
            ['"A" stands for the value A', *forms],
            "There are no other items",
        )
        reading = _loops(f'{text}.split("{separator}")', *branches)
    return Draft(
        function_name(dice, text, ("convert", "decode", "expand", "load", "parse", "read")),
        {text: "str"},
        last.returns,
        taking(dice, what),
        output,
        [reading[0], python],
        [reading[1], javascript],
        [
            [separator.join(_written(item, cases.steps.get(item.tag)) for item in items)]
            for items in cases.inputs
        ],
        results,
    )


def _written(item: Item, step: Step | None) -> str:
    has_a, has_b = (step.rule.uses("a"), step.rule.uses("b")) if step else (True, False)
    return f"{item.operands[0] if has_a else ''}{item.tag}{item.operands[1] if has_b else ''}"


def _loops(items: str, python: str, javascript: str) -> tuple[str, str]:
    in_python = [
        r'left, mark, right = re.fullmatch(r"(\d*)(\D*)(\d*)", item).groups()',
        'a, b = int("0" + left), int("0" + right)',
        f"if not mark:\n    values = values + [a]\nel{python}",
    ]
    in_javascript = [
        r"const [, left, mark, right] = item.match(/^(\d*)(\D*)(\d*)$/);",
        "const [a, b] = [Number(left), Number(right)];",
        f"if (!mark) {{\n  values.push(a);\n}} else {javascript}",
    ]
    return (
        f"import re\nvalues = []\nfor item in {items}:\n{indented(in_python, '    ')}",
        f"const values = [];\nfor (const item of {items}) {{\n{indented(in_javascript, '  ')}\n}}",
    )
