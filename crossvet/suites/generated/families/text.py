"""Rewriting a text, by its characters and by its words."""

from collections.abc import Sequence
from typing import Any

from crossvet.suites.generated.chain import Chain
from crossvet.suites.generated.dice import Dice
from crossvet.suites.generated.draft import Draft
from crossvet.suites.generated.rule import Rule
from crossvet.suites.generated.wording import function_name, taking, told_in_order

_SUBJECTS = (
    "caption", "comment", "heading", "label", "line", "message", "note", "phrase", "sentence", "slogan",
    "text", "title",
)  # fmt: skip
_WORDS = (
    "a", "an", "at", "to", "on", "is", "the", "red", "sun", "May", "ice", "Asia", "tree", "moon", "rain",
    "List", "nest", "road", "stone", "Oslo", "river", "toast", "letter", "silent", "Eastern", "station", "42",
    "r2", "Iris", "Nile", "Rome", "Sea", "TV", "NASA", "eBook", "STORE", "toDo",
)  # fmt: skip
_LETTERS, _MARKS, _TAGS = "aeinorst", "*#_-+.!?", ("!", "?", "...", "--", "##", "ok", "x", "::", "*", "re")
_NOTE = (
    "Words are separated by one or more spaces. Any step that mentions words puts them back together with "
    "single spaces, and none at either end"
)


def _words(words: str, python: str, javascript: str, since: int = 2, **choices: Sequence[Any]) -> Rule:
    """The Python gives the new words, and the JavaScript is a method of the old ones."""
    return Rule(
        words,
        f'$text = " ".join({python})',
        f'$text = $text.split(" ").filter(Boolean).{javascript}.join(" ");',
        since,
        "",
        ['$text = " ".join($text.split())'],
        **choices,
    )


_STEPS = (
    Rule(
        "convert it to upper case|make every letter upper case",
        "$text = $text.upper()",
        "$text = $text.toUpperCase();",
    ),
    Rule(
        "convert it to lower case|make every letter lower case",
        "$text = $text.lower()",
        "$text = $text.toLowerCase();",
    ),
    Rule(
        "reverse it|reverse the order of its characters",
        "$text = $text[::-1]",
        '$text = [...$text].reverse().join("");',
    ),
    Rule(
        "replace every lower-case $a with $b|change each lower-case $a to $b",
        "$text = $text.replace($a, $b)",
        "$text = $text.split($a).join($b);",
        a=_LETTERS,
        b=_MARKS + "uyz",
    ).unlike("$text = $text.replace($a, $b).replace($a.upper(), $b)"),
    Rule(
        "replace every space with $b|change each space to $b",
        '$text = $text.replace(" ", $b)',
        '$text = $text.replaceAll(" ", $b);',
        b=_MARKS,
    ),
    Rule(
        "remove every lower-case $a|delete each lower-case $a",
        '$text = $text.replace($a, "")',
        '$text = $text.split($a).join("");',
        a=_LETTERS,
    ).unlike('$text = $text.replace($a, "").replace($a.upper(), "")'),
    Rule("add $b to the end|append $b to it", "$text = $text + $b", "$text += $b;", b=_TAGS),
    Rule(
        "add $b to the start|put $b in front of it",
        "$text = $b + $text",
        "$text = $b.concat($text);",
        b=_TAGS,
    ),
    Rule(
        "keep only its first $n characters, or all if there are fewer"
        "|cut it to at most its first $n characters",
        "$text = $text[:$n]",
        "$text = $text.slice(0, $n);",
        n=range(5, 21),
    ),
    Rule(
        "remove its first $n characters, or all if there are fewer",
        "$text = $text[$n:]",
        "$text = $text.slice($n);",
        since=2,
        n=range(2, 5),
    ),
    Rule(
        "double every lower-case $a|write each lower-case $a twice",
        "$text = $text.replace($a, $a * 2)",
        "$text = $text.replaceAll($a, (c) => c + c);",
        since=2,
        a=_LETTERS,
    ).unlike("$text = $text.replace($a, $a * 2).replace($a.upper(), $a.upper() * 2)"),
    Rule(
        "swap the case of every letter",
        "$text = $text.swapcase()",
        "$text = $text.replace(/[a-z]/gi, (c) => (/[a-z]/.test(c) ? c.toUpperCase() : c.toLowerCase()));",
        since=2,
    ),
    Rule(
        "move its first $n characters to the end, if it is longer than that",
        "$text = $text[$n:] + $text[:$n]",
        "$text = $text.slice($n) + $text.slice(0, $n);",
        since=3,
        n=range(3, 7),
    ).unlike("cut = $n % max(len($text), 1)\n$text = $text[cut:] + $text[:cut]"),
    Rule(
        "replace only the first lower-case $a, if there is one, with $b",
        "$text = $text.replace($a, $b, 1)",
        "$text = $text.replace($a, $b);",
        since=3,
        near=["$text = $text.replace($a, $b, 2)"],
        a=_LETTERS,
        b=_MARKS,
    ),
    Rule(
        "turn every $a into $b and every $b into $a, both at once, leaving capitals alone",
        "$text = $text.translate(str.maketrans($a + $b, $b + $a))",
        '$text = [...$text].map((c) => (c === $a ? $b : c === $b ? $a : c)).join("");',
        since=3,
        a="aeio",
        b="nrst",
    ).unlike("$text = $text.replace($a, $b).replace($b, $a)"),
    Rule(
        "shorten every run of the same character to one",
        '$text = "".join(c for i, c in enumerate($text) if $text[i + 1 : i + 2] != c)',
        r"$text = $text.replace(/(.)\1+/g, (run, c) => c);",
        since=4,
    ),
    _words("reverse the order of its words", "reversed($text.split())", "reverse()", since=1),
    _words(
        "keep only the words of more than $n characters|remove the words of $n characters or fewer",
        "w for w in $text.split() if len(w) > $n",
        "filter((w) => w.length > $n)",
        n=range(2, 5),
    ),
    _words(
        "reverse the characters of each word",
        "w[::-1] for w in $text.split()",
        'map((w) => [...w].reverse().join(""))',
    ),
    _words(
        "make the first character of each word upper case, leaving the others as they are",
        "w[0].upper() + w[1:] for w in $text.split()",
        "map((w) => w[0].toUpperCase() + w.slice(1))",
    ).unlike('$text = " ".join(w.capitalize() for w in $text.split())'),
    _words(
        "add $b to the end of each word", "w + $b for w in $text.split()", "map((w) => w + $b)", b=_LETTERS
    ),
    _words(
        "cut each word to at most its first $n characters",
        "w[:$n] for w in $text.split()",
        "map((w) => w.slice(0, $n))",
        n=range(3, 7),
    ),
    _words(
        "sort the words from shortest to longest, keeping the order of those of equal length",
        "sorted($text.split(), key=len)",
        "sort((a, b) => a.length - b.length)",
        since=3,
    ).unlike(
        '$text = " ".join(sorted(sorted($text.split()), key=len))',
        '$text = " ".join(sorted($text.split()[::-1], key=len))',
    ),
    _words(
        "move the first character of each word to the end of that word",
        "w[1:] + w[0] for w in $text.split()",
        "map((w) => w.slice(1) + w[0])",
        since=3,
    ),
    _words(
        "make the second, fourth and every further even-numbered word upper case",
        "w.upper() if i % 2 else w for i, w in enumerate($text.split())",
        "map((w, i) => (i % 2 === 1 ? w.toUpperCase() : w))",
        since=4,
    ).unlike('$text = " ".join(w.upper() if i == 1 else w for i, w in enumerate($text.split()))'),
)
_ENDS = (
    Rule(
        "how many times lower-case $a occurs in the $text"
        "|the number of lower-case $a characters in the $text",
        "return $text.count($a)",
        "return $text.split($a).length - 1;",
        returns="int",
        a=_LETTERS,
    ).unlike("return $text.lower().count($a)"),
    Rule(
        "the list of the words in the $text",
        "return $text.split()",
        'return $text.split(" ").filter(Boolean);',
        returns="list[str]",
    ),
)
_USUAL_END = Rule("the $text|the string", "return $text", "return $text;", returns="str")


def _fits(texts: list[str]) -> bool:
    return 30 <= sum(map(len, texts)) <= 240


def draw(dice: Dice, level: int) -> Draft:
    subject = dice.pick(_SUBJECTS)
    texts = [" ".join(dice.picks(_WORDS, size)) for size in (6, 5, 4, 3, 2, 1, 1, 0)]
    steps = Chain(dice, "text", texts, _fits).grow(_STEPS, level, level - 1).grow(_STEPS + _ENDS, level)
    has_words = any(".split()" in step.rule.python for step in steps.steps)
    note = _NOTE if has_words and level > 1 else ""
    returns, output, python, javascript = told_in_order(
        dice, steps.steps, _USUAL_END, {"text": subject}, note
    )
    what = dice.pick(("a string", f"a {subject} as a string", "an ASCII string"))
    return Draft(
        function_name(dice, subject),
        {subject: "str"},
        returns,
        taking(dice, f"{what} of words between single spaces" if has_words and not note else what),
        output,
        python,
        javascript,
        [[each] for each in texts],
        steps.states,
    )
