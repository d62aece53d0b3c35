"""Steps over a list of integers: mapping, filtering, ordering, slicing and running totals."""

from itertools import chain

from crossvet.suites.generated.chain import Chain
from crossvet.suites.generated.dice import Dice
from crossvet.suites.generated.draft import Draft
from crossvet.suites.generated.rule import SEEN, Rule
from crossvet.suites.generated.wording import function_name, taking, told_in_order

_SUBJECTS = (
    "amount", "balance", "change", "delta", "margin", "number", "offset", "point", "rating", "reading",
    "sample", "score", "temperature", "value",
)  # fmt: skip
_ANY = range(2, 20)


def _each(words: str, python: str, javascript: str = "", since: int = 1, **choices: range) -> Rule:
    return Rule(
        words,
        f"$xs = [{python} for x in $xs]",
        f"$xs = $xs.map((x) => {javascript or python});",
        since,
        "",
        (),
        **choices,
    )


def _only(words: str, python: str, javascript: str, n: range | None = None) -> Rule:
    code = f"$xs = [x for x in $xs if {python}]", f"$xs = $xs.filter((x) => {javascript});"
    return Rule(words, *code, n=n or SEEN) if "$n" in words else Rule(words, *code)


_STEPS = (
    _each("add $n to every $item|increase each $item by $n", "x + $n", "$n + x", n=_ANY),
    _each("subtract $n from every $item|decrease each $item by $n", "x - $n", n=_ANY),
    _each("multiply every $item by $n|multiply each $item by $n", "x * $n", "$n * x", n=range(2, 10)),
    _each("square every $item|replace each $item with its square", "x * x", "x ** 2"),
    _each("take the absolute value of every $item", "abs(x)", "Math.abs(x)"),
    _each("replace every $item x with $n - x", "$n - x", since=2, n=_ANY),
    _each(
        "add $n to every even $item|increase the even $items by $n",
        "x + $n if x % 2 == 0 else x",
        "(x % 2 ? x : x + $n)",
        since=2,
        n=_ANY,
    ),
    Rule(
        "replace every negative $item with $n",
        "$xs = [$n if x < 0 else x for x in $xs]",
        "$xs = $xs.map((x) => (x >= 0 ? x : $n));",
        since=2,
        near=["$xs = [$n if x <= 0 else x for x in $xs]"],
        n=_ANY,
    ),
    _only("keep only the $items greater than $n|remove every $item that is $n or less", "x > $n", "x > $n"),
    _only("keep only the $items less than $n|remove every $item that is $n or more", "x < $n", "x < $n"),
    _only("remove every $item equal to $n|drop all $items that equal $n", "x != $n", "x !== $n"),
    _only("keep only the even $items|remove the odd $items", "x % 2 == 0", "x % 2 === 0"),
    _only("keep only the odd $items|remove the even $items", "x % 2 != 0", "x % 2 !== 0").unlike(
        "$xs = [x for x in $xs if x > 0 and x % 2]"
    ),
    _only("keep only the $items divisible by $n", "x % $n == 0", "x % $n === 0", range(3, 6)),
    _only("remove the $items divisible by $n", "x % $n != 0", "x % $n !== 0", range(3, 8)),
    Rule("reverse the list|reverse the order of the $items", "$xs = $xs[::-1]", "$xs = [...$xs].reverse();"),
    Rule(
        "sort the list in ascending order|sort the $items from smallest to largest",
        "$xs = sorted($xs)",
        "$xs = [...$xs].sort((a, b) => a - b);",
    ),
    Rule(
        "sort the list in descending order|sort the $items from largest to smallest",
        "$xs = sorted($xs, reverse=True)",
        "$xs = [...$xs].sort((a, b) => b - a);",
    ),
    Rule(
        "keep only the first $n $items, or all if there are fewer"
        "|cut the list to at most its first $n $items",
        "$xs = $xs[:$n]",
        "$xs = $xs.slice(0, $n);",
        n=range(3, 8),
    ),
    Rule(
        "append $n to the list|put $n at the end of the list",
        "$xs = $xs + [$n]",
        "$xs = [...$xs, $n];",
        n=_ANY,
    ),
    Rule("put $n at the front of the list", "$xs = [$n] + $xs", "$xs = [$n, ...$xs];", n=_ANY),
    Rule(
        "remove the first $n $items, or all if there are fewer",
        "$xs = $xs[$n:]",
        "$xs = $xs.slice($n);",
        since=2,
        n=range(2, 4),
    ),
    Rule(
        "lower every $item above $n to $n|cap each $item at a maximum of $n",
        "$xs = [min(x, $n) for x in $xs]",
        "$xs = $xs.map((x) => Math.min(x, $n));",
        since=2,
        n=SEEN,
    ),
    Rule(
        "remove repeated $items, keeping the first of each where it is",
        "$xs = list(dict.fromkeys($xs))",
        "$xs = $xs.filter((x, i, all) => all.indexOf(x) === i);",
        since=2,
    ).unlike("$xs = list(dict.fromkeys($xs[::-1]))[::-1]", "$xs = sorted(set($xs))"),
    Rule(
        "add to each $item its position in the list, counting from $n",
        "$xs = [x + i for i, x in enumerate($xs, $n)]",
        "$xs = $xs.map((x, i) => x + i + $n);",
        since=2,
        n=range(2),
    ),
    Rule(
        "move the first $n $items to the end in the same order, if the list is longer than that",
        "$xs = $xs[$n:] + $xs[:$n]",
        "$xs = $xs.slice($n).concat($xs.slice(0, $n));",
        since=3,
        n=range(3, 6),
    ).unlike("cut = $n % max(len($xs), 1)\n$xs = $xs[cut:] + $xs[:cut]"),
    Rule(
        "replace each $item with the sum of itself and all the $items before it",
        "$xs = [sum($xs[: i + 1]) for i in range(len($xs))]",
        "$xs = $xs.reduce((sums, x) => [...sums, x + (sums.at(-1) ?? 0)], []);",
        since=3,
    ),
    Rule(
        "subtract from each $item the one that was just before it, leaving the first as it is",
        "$xs = [x - before for before, x in zip([0] + $xs, $xs)]",
        "$xs = $xs.map((x, i, all) => (i ? x - all[i - 1] : x));",
        since=3,
    ),
    Rule(
        "move the even $items in front of the odd ones, keeping the order within each kind",
        "$xs = sorted($xs, key=lambda x: x % 2)",
        "$xs = [...$xs.filter((x) => x % 2 === 0), ...$xs.filter((x) => x % 2 !== 0)];",
        since=3,
    ).unlike("$xs = sorted($xs, key=lambda x: (x % 2, x))"),
    Rule(
        "swap the first $item with the second, the third with the fourth and so on (if their number is "
        "odd, the last one stays in place)",
        "$xs = [x for i in range(0, len($xs), 2) for x in reversed($xs[i : i + 2])]",
        "$xs = $xs.map((x, i, all) => (i % 2 ? all[i - 1] : (all[i + 1] ?? x)));",
        since=4,
    ),
)
_ENDS = (
    Rule("the sum of the $items", "return sum($xs)", "return $xs.reduce((a, b) => a + b, 0);", returns="int"),
    Rule(
        "the sum of the $items plus $n|$n plus the total of the $items",
        "return sum($xs) + $n",
        "return $xs.reduce((a, b) => a + b, $n);",
        returns="int",
        n=_ANY,
    ),
    Rule(
        "how many of the $items are greater than $n|the count of $items above $n",
        "return sum(x > $n for x in $xs)",
        "return $xs.filter((x) => x > $n).length;",
        returns="int",
        n=SEEN,
    ),
    Rule(
        "the largest $item (or $n if the list is empty)",
        "return max($xs, default=$n)",
        "return $xs.length ? Math.max(...$xs) : $n;",
        returns="int",
        n=range(-1, 1),
    ).unlike("return max([*$xs, $n])"),
)
_USUAL_END = Rule(
    "the list|the resulting list|the new list", "return $xs", "return $xs;", returns="list[int]"
)


def _fits(lists: list[list[int]]) -> bool:
    numbers = list(chain.from_iterable(lists))
    return 12 <= len(numbers) <= 80 and -9999 <= min(numbers) <= max(numbers) <= 9999


def draw(dice: Dice, level: int) -> Draft:
    item = dice.pick(_SUBJECTS)
    names = {"xs": f"{item}s", "item": item, "items": f"{item}s"}
    lists = [dice.picks(range(-6, 16), size) for size in (9, 8, 7, 6, 4, 1, 0)]
    lists.insert(5, dice.picks(range(-9, -1), 2))
    steps = Chain(dice, "xs", lists, _fits).grow(_STEPS, level, level - 1).grow(_STEPS + _ENDS, level)
    returns, output, python, javascript = told_in_order(dice, steps.steps, _USUAL_END, names)
    what = dice.pick((f"a list of integer {item}s", f"a list of {item}s, which are integers"))
    return Draft(
        function_name(dice, f"{item}s"),
        {f"{item}s": "list[int]"},
        returns,
        taking(dice, what),
        output,
        python,
        javascript,
        [[each] for each in lists],
        steps.states,
    )
