"""What stands with a function runs with it, and an example of it costs nothing."""

import random

import pytest

from crossvet.decoding.reasoning import MARKS

LOOKS_UP = "def twice(n): return T[n]\n"
JS_LOOKS_UP = "function twice(n) { return T[n]; }\n"

# Each gives T[2] == 4. All but the first line may stand before the function or after it.
TABLES = {
    "python": [
        "T = {}\ndef load():\n    T[2] = 4\nload()",
        "T = None\ndef load():\n    global T\n    T = {2: 4}\nload()",
        "pass\ndef load():\n    global T\n    T = {2: 4}\nload()",
        "T = None\nT = {2: 4}",
        "T = [1, 4, 0]\nT = sorted(T)",
        "T = [4, 1, 0]\nfrom heapq import heapify\nheapify(T)",
        "T = [0, 9]\nimport bisect\nfor k in (1, 4):\n    bisect.insort(T, k)\n    print(T)",
        "T = [0, 0]\npush = T.append\npush(4)",
        "T = [0, 9, 0, 4]\ndel T[1]",
        "T = [0, 9, 0, 4]\nunused = T.pop(1)",
        "T = [0, 0]\nT += [4]",
        "T = {}\ndef fill(table, k):\n    table[k] = 2 * k\nk = 1\nfill(T, k)\nk = 2\nfill(T, k)",
        "T = {}\ndef load():\n    print('loading')\n    T[2] = 4\nload()",
        "T = {}\ndef load():\n    T[2] = 4\n    return 1\nprint(load())",
        "T = {}\nimport time\ndef load():\n    time.sleep(0.01)\n    T[2] = 4\ndef start(): load()\nstart()",
        "T = {}\nS = []\ndef first(): S.append(4)\ndef second(): T[2] = S[0]\nfirst()\nsecond()",
        "T = {}\ndef entry(f):\n    T[2] = f()\n@entry\ndef four(): return 4",
        "T = {}\nclass Entry:\n    def __init_subclass__(cls): T[2] = cls.value\nclass Four(Entry):\n    value = 4",
        "T = {}\nclass Loader:\n    def load(self): T[2] = 4\nLoader().load()",
        "pass\nglobals()['T'] = {2: 4}",
        "pass\ntry:\n    from absent import T\nexcept ImportError:\n    print('none')\n    T = {2: 4}",
        "import sys\ntry:\n    from math import floor\nexcept ImportError:\n    sys.exit(1)\nT = {2: floor(4.5)}",
        "T = [0, 0]\n[T.append(k) for k in [4]]",
        "import sys\nT = {2: 4} if '--debug' not in sys.argv else {}",
        "T = {}\nT.update({2: len('''a\nb\n''')})",
    ],
    "javascript": [
        "const T = {};\n[1, 2].forEach((k) => { T[k] = 2 * k; });",
        "const T = [];\n[0, 2, 4].forEach(k => T.push(k));",
        "let T;\nfunction load() { T = {2: 4}; }\nload();",
        "let T = null;\nT = {2: 4};",
        "const T = {};\n(function () { T[2] = 4; console.log('ready'); })();",
        "const T = {};\nObject.assign(T, {2: 4});",
        "const T = [0, 0, 3];\nT[2]++;",
        "const T = {};\nconst source = [1, 2].map((k) => k);\nfor (const k of source) T[k] = 2 * k;",
        "const T = {};\nconst fill = (table) => { table[2] = 4; };\nfill(T);",
        "const T = {};\nclass Loader { constructor() { T[2] = 4; } }\nnew Loader();",
        "const T = new Date(0);\nObject.defineProperty(Date.prototype, 2, {value: 4});",
        "function process(k) { return {2: k}; }\nconst T = process(4);",
        "const T = [];\nouter:\nfor (const k of [0, 2, 4]) for (;;) { T.push(k); continue outer; }",
        ";\nglobalThis.T = {2: 4};",
    ],
}
PROGRAMS = {
    "python": [
        "from decimal import Decimal, getcontext\ndef twice(n): return len(str(Decimal(1) / 3))\ngetcontext().prec = 2",
        "from sys import setrecursionlimit\ndef deep(n): return n and deep(n - 1)\ndef twice(n): return deep(5000) + 4\nsetrecursionlimit(9000)",
        "import sys\ndef start():\n    print('go')\n    sys.set_int_max_str_digits(0)\nstart()\ndef twice(n): return str(7 ** 9000) and 4",
        "from functools import singledispatch\n@singledispatch\ndef twice(n): raise NotImplementedError\n@twice.register\ndef _(n: int): return n and 2 + twice(n - 1)",
        "def twice(n): return twice.known[n]\ntwice.known = {}\ntwice.known.update({2: 4})",
        "RULES = {}\ndef twice(n): return RULES['+'](n) if n else 0\ndef step(n): return 2 + twice(n - 1)\ndef load(): RULES['+'] = step\nload()",
        "def twice(n): return globals()[f'times_{n}'](n)\ndef times_2(n): return n * 2",
        "T = {}\ndef load(): T[2] = 4\n" + LOOKS_UP + "```\nThen fill it:\n```\nload()",
        "T = {}\n" + LOOKS_UP + "```\nFill it once:\n```\nfor k in range(3): T[k] = 2 * k",
        "T = [[0]]\nfor row in T: row[0] = 4\ndef twice(n): return T[0][0]\nrow = [1]\nprint(twice(*row))",
        "T = {2: 4}\n" + LOOKS_UP + "```\nTo change it:\n```\nT[2] = 5\nprint(twice(2))",
    ],
    "javascript": [
        "function twice(n) { return twice.known.get(n); }\ntwice.known = new Map();\ntwice.known.set(2, 4);",
    ],
}
EXAMPLES = {
    "python": [
        "print(twice(oops))",
        "assert twice(2) == 5",
        "raise SystemExit(1)",
        "import sys\nsys.exit(twice(1))",
        "n = int(input('n? '))\nprint(twice(n))",
        "while True:\n    pass",
        "while True:\n    print(twice(2))",
        "import time\ntime.sleep(1000)",
        "import time\ndef wait(): time.sleep(1000)\nwait()",
        "def main():\n    for _ in range(10 ** 12):\n        twice(2)\nmain()",
        "def main():\n    return sum(map(twice, (2 for _ in range(10 ** 12))))\nmain()",
        "cases = [str(n) for n in range(10 ** 12)]\nfor case in cases: twice(case)",
        "def demo():\n    T[2] = 5\n    print(list(map(twice, [2])))\ndemo()",
        "import random\ndata = [n for n in range(10 ** 12)]\nrandom.shuffle(data)\nprint(twice(data[0]))",
        "import timeit\ntimeit.timeit('twice(2)', globals=globals(), number=10 ** 12)",
        "import unittest\nclass Test(unittest.TestCase):\n    def test(self): self.assertEqual(twice(2), 5)\nunittest.main()",
        "import absent\nabsent.plot([1])",
        "data = open('absent.txt').read()",
        "if __name__ == '__main__':\n    1 / 0",
        "return str(1)",
        "await show(1)",
    ],
    "javascript": [
        "console.log(twice(oops));",
        "throw new Error('no');",
        "process.exit(1);",
        "while (true) {}",
        "for (;;) console.log(twice(2));",
        "function main() { for (;;) twice(2); }\nmain();",
        "(() => { for (;;) twice(2); })();",
        "const absent = require('absent');\nabsent.plot([1]);",
        "[1, 2].forEach((k) => { T[2] = k; console.log(twice(2)); });",
        "(function () { T[2] = 5; console.assert(twice(2) === 5); })();",
        "setInterval(() => console.log(twice(2)), 10);",
        "test('doubles', () => { expect(twice(2)).toBe(5); });",
        "await show(1);",
        "const form = document.querySelector('form');\nform.addEventListener('submit', twice);",
    ],
}
PROSE = [
    "",
    "Here's one way:",
    "## Solution",
    "It takes O(n) time (that's all).",
    "1. A table,\n2. then `twice`.",
]
WRAPPERS = [("```LABEL", "```"), ("```", "```"), ("~~~LABEL", "~~~"), ("[PYTHON]", "[/PYTHON]"), ("", "")]


def programs(language):
    function = LOOKS_UP if language == "python" else JS_LOOKS_UP
    for table in TABLES[language]:
        first, rest = table.split("\n", 1)
        yield f"{table}\n{function}"
        yield f"{first}\n{function}{rest}\n"
    yield from (f"{program}\n" for program in PROGRAMS[language])


def failures(grade, language, answers):
    rows = grade(language, *answers, timeout=1)
    return "\n".join(repr((row["answer"], row["code"])) for row in rows if row["status"] != "PASS")


@pytest.mark.parametrize("language", TABLES)
def test_set_up_runs_with_the_function(grade, language):
    assert failures(grade, language, programs(language)) == ""


@pytest.mark.parametrize("language", TABLES)
def test_an_example_that_crashes_waits_or_loops_costs_nothing(grade, language):
    program = next(programs(language))
    answers = [text + example for example in EXAMPLES[language] for text in (program, f"{program}```\n```\n")]
    assert failures(grade, language, answers) == ""


def test_an_example_of_a_helper_costs_nothing(grade):
    helper = "SEEN = {}\ndef slow(n):\n    SEEN[n] = sum(range(n))\n    return 4\n"
    function = "def twice(n): return slow(n)\n"
    answers = [
        f"{helper}print(slow(10 ** 12))\n{function}",
        f"{helper}assert slow(1) == 5\n{function}",
        f"{helper}{function}slow('a')",
        f"{helper}{function}def test(): assert slow(10 ** 12)\ntest()",
    ]
    assert failures(grade, "python", answers) == ""


def test_set_up_that_fails_is_the_answers_failure(grade):
    row = grade("python", f"T = {{2: 4}}\ndef load(): T[3] = 1 / 0\nload()\n{LOOKS_UP}")
    assert (row["cause"], row["checks"][0]["got"]) == ("exception", "ZeroDivisionError: division by zero")


@pytest.mark.parametrize("language", TABLES)
def test_a_right_program_passes_in_any_mix_of_prose_fences_reasoning_and_examples(grade, language):
    draw = random.Random(7).choice
    draft = "def twice(n):\n    return 0\n" if language == "python" else "function twice(n) { return 0; }\n"
    right = [program for program in programs(language) if "```" not in program]

    def block(code):
        opening, closing = draw(WRAPPERS)
        return f"{draw(PROSE)}\n\n{opening.replace('LABEL', language)}\n{code}\n{closing}\n\n"

    def answer():
        opens, closes = draw(MARKS)
        thought = f"Let me try.\n{block(draft)}No."
        before = draw(["", block(draft), f"{opens}{thought}{closes}", f"{thought}\n{closes}\n"])
        example = draw(EXAMPLES[language])
        code = draw([block(draw(right) + example), block(draw(right)) + block(example), block(draw(right))])
        after = draw(["", draw(PROSE), "<|im_end|>", f"\n{opens}{thought}"])
        return (before + code + after).replace("\n", draw(["\n", "\r\n"]))

    assert failures(grade, language, [answer() for _ in range(150 if language == "python" else 40)]) == ""
