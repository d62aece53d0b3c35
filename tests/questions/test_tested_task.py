"""A user's file in HumanEval's layout gets the plain interpreter's verdict."""

import gzip
import json
from pathlib import Path

import pytest

import crossvet
from crossvet.suites.finding import load_suite
from helpers import read, write
from own_code import as_it_is, graded, outcomes, task_file

# Each has a prompt, its tests, a right completion and a wrong one.
TASKS = {
    "a class": ("class f:\n", "c = f(); c.add(); assert c.add() == 2", "    n = 0\n    def add(self):\n        self.n += 1\n        return self.n", "    def add(self): return 1"),
    "keywords": ("def f(a, b=1):\n", "assert f(1, b=2) == 3", "    return a + b", "    return a + 1"),
    "a callback": ("def f(g):\n", "assert f(lambda n: n + 1) == 2", "    return g(1)", "    return g(2)"),
    "in place": ("def f(xs):\n", "xs = [2, 1]; f(xs); assert xs == [1, 2]", "    xs.sort()", "    return sorted(xs)"),
    "a generator": ("def f():\n", "assert next(f()) == 0", "    while True: yield 0", "    return [0]"),
    "a type": ("def f():\n", "assert type(f()).__name__ == 'Decimal'", "    import decimal; return decimal.Decimal(1)", "    return 1.0"),
    "an error": ("def f():\n", "import pytest\n    with pytest.raises(KeyError): f()", "    raise KeyError", "    raise ValueError"),
    "a coroutine": ("async def f():\n", "import asyncio; assert asyncio.run(f()) == 1", "    return 1", "    return 2"),
    "a file": ("def f(path):\n", "f('out'); assert open('out').read() == 'x'", "    print(end='x', file=open(path, 'w'))", "    open(path, 'w')"),
    "a package": ("import yaml\ndef f(text):\n", "assert f('1') == 1", "    return yaml.safe_load(text)", "    return text"),
    "an array": ("import numpy\ndef f():\n", "assert (f() == numpy.ones(2)).all()", "    return numpy.ones(2)", "    return numpy.zeros(2)"),
    "a dataclass": ("import dataclasses\n@dataclasses.dataclass\nclass P:\n    x: int\ndef f():\n", "assert f() == P(1)", "    return P(1)", "    return P(2)"),
}  # fmt: skip


def test_the_verdicts_are_plain_pythons():
    tasks, samples = [], []
    for name, (prompt, body, *completions) in TASKS.items():
        test = f"def check(f):\n    {body}\n"
        tasks.append({"task_id": name, "prompt": prompt, "entry_point": "f", "test": test})
        samples += [{"task_id": name, "completion": each} for each in completions]
    rows = read(
        crossvet.evaluate(write(Path("a.jsonl"), samples), suite=write(Path("t.jsonl"), tasks), parallel=1)
    )
    assert [row["status"] for row in rows] == ["PASS", "FAIL"] * len(TASKS)
    assert {row["grading"]["tests_ran"] for row in rows} == {"together"}


RIGHT, WRONG = "def twice(n): return n * 2", "def twice(n): return n + 1"


@pytest.mark.parametrize(
    "test",
    [
        "assert twice(2) == 4",
        "def check(f):\n    assert f(2) == 4\n# The harness calls check(twice).",
        "def test_twice(candidate):\n    assert candidate(2) == 4",
        "def test_twice():\n    assert twice(2) == 4",
        "def check(got, wanted):\n    assert got == wanted\ndef test_twice():\n    check(twice(2), 4)",
        "def test_one(f, n):\n    assert f(n) == 2 * n\ndef check(f):\n    test_one(f, 2)",
        "def run():\n    assert twice(2) == 4\nif __name__ == '__main__':\n    run()",
        "def check(f):\n    for check in [2]: assert f(check) == 4",
        "def test_one(): assert twice(1) == 2\ndef check(f):\n    test_one()\n    assert f(2) == 4\nif __name__ == '__main__': check(twice)",
        "runs = []\ndef test_once():\n    runs.append(twice(2))\n    assert runs == [4]\ntest_once()",
        "def test_cases(): yield 2\nassert all(twice(n) == 4 for n in test_cases())",
        "import pytest\n@pytest.mark.parametrize('n', [2])\ndef test_it(n): assert twice(n) == 2 * n\nif __name__ == '__main__': test_it(1)",
        "import unittest\nclass C(unittest.TestCase):\n    def runTest(self): self.assertEqual(twice(2), 4)\nif __name__ == '__main__': unittest.main(exit=False)",
        "import sys\nsys.exit(twice(2) != 4)",
        "import unittest\nclass Cases(unittest.TestCase):\n    def test(self): self.assertEqual(twice(2), 4)",
    ],
)
def test_tests_in_any_style_are_run(test):
    own_tests = f"{RIGHT}\ndef test_mine(): assert 0\nif __name__ == '__main__': input()"
    rows = graded(task_file(test), [as_it_is(own_tests), WRONG])
    assert [row["status"] for row in rows] == ["PASS", "FAIL"]


@pytest.mark.parametrize("way", ["together", "apart"])
@pytest.mark.parametrize(
    ("language", "test", "answer"),
    [
        ("python", "def verify(f): assert f(2) == 4", WRONG),
        ("javascript", "function verify() { console.assert(twice(2) === 4) }", "const twice = (n) => 0"),
    ],
)
def test_tests_that_never_call_the_answer_pass_nothing(way, language, test, answer):
    prompt = "def twice(n):\n" if language == "python" else "const twice = (n) => {\n"
    [row] = graded(task_file(test, prompt, language=language), [answer], language, suite_set={"tests": way})
    assert (row["status"], row["grading"]["tests_ran"]) == ("ERROR", way)


def test_a_chat_answer_may_use_the_prompts_helpers_or_another_name():
    prompt = 'def half(n):\n    return n / 2\n\ndef twice(n):\n    """Twice n."""\n'
    answers = [
        "```python\ndef twice(n):\n    return half(n) * 4\n```",
        "def double(n): return n * 2",
        "    return n * 2",
    ]
    assert (
        outcomes(graded(task_file("def check(f): assert half(f(2)) == 2", prompt), answers)) == ["PASS"] * 3
    )


@pytest.mark.parametrize(
    ("language", "prompt", "test", "answer"),
    [
        ("python", 'class Bag:\n    """Holds things."""\n', "def check(Bag): assert Bag().size == 0", "class Bag:\n    size = 0"),
        ("javascript", "const MOST = 3;\n// Holds things.\nclass Bag {\n", "console.assert(new Bag().size === 0)", "class Bag { size = MOST - 3 }"),
    ],
)  # fmt: skip
def test_a_chat_answer_may_be_a_class(language, prompt, test, answer):
    answers = [
        f"Here it is:\n```{language}\n{each}\n```"
        for each in (answer, answer.replace("size =", "size = 1 +"))
    ]
    assert outcomes(graded(task_file(test, prompt, "Bag", language=language), answers, language)) == [
        "PASS",
        "wrong_result",
    ]


def test_javascript_gets_objects_callbacks_and_promises():
    test = "const assert = require('assert');\nconst xs = [1];\n"
    test += "apply(xs, (n) => n + 1).then(() => assert.deepStrictEqual(xs, [2]));"
    suite = task_file(test, "async function apply(xs, g) {\n", "apply", language="js")
    answers = [{"task_id": "Q", "completion": body} for body in ("xs[0] = g(xs[0]) }", "return xs.map(g) }")]
    assert outcomes(graded(suite, answers, "javascript")) == ["PASS", "wrong_result"]


@pytest.mark.parametrize(
    "test",
    [
        "function check(f) { assert.equal(f(2), 4) }",
        "assert.equal(twice(1), 2);\nif (require.main === module) assert.equal(twice(2), 4);",
        "process.exit(twice(2) === 4 ? 0 : 1);",
        "(async () => { await new Promise((done) => twice(2) === 4 && done()) })();",
        "Promise.race([new Promise(() => {}), twice(2)]).then((n) => assert.equal(n, 4));",
    ],
)
def test_javascript_tests_in_any_style_are_run(test):
    suite = task_file(f"const assert = require('assert');\n{test}", "const twice = (n) => {\n", language="js")
    answers = [f"const twice = (n) => {body}" for body in ("n * 2", "n + 1", "process.exit(0)")]
    assert [row["status"] for row in graded(suite, answers, "javascript")] == ["PASS", "FAIL", "FAIL"]


def test_a_published_set_stays_apart_by_path_and_apart_keeps_the_digest(data):
    lines = gzip.decompress((data / "humaneval" / "HumanEval.jsonl.gz").read_bytes()).splitlines()
    Path("copy.jsonl").write_bytes(b"\r\n".join(lines))
    Path("part.jsonl").write_bytes(b"\n".join(lines[:3]))
    suites = [
        load_suite("copy.jsonl"),
        load_suite("part.jsonl"),
        load_suite("part.jsonl", {"tests": "apart"}),
    ]
    assert [suite.questions["HumanEval/0"].tests_ran for suite in suites] == ["apart", "together", "apart"]
    assert suites[1].digest == suites[2].digest
    for name in ("python", "js"):
        assert {
            each.tests_ran for each in load_suite(data / "humanevalpack" / f"{name}.jsonl").questions.values()
        } == {"apart"}


def test_humanevalfix_shows_the_bug_and_not_the_tests(data):
    task = read(data / "humanevalpack" / "python.jsonl")[0]
    for template in ("chat", "completion"):
        python, javascript = read(crossvet.prepare("humanevalfix", template, limit=1))
        text = python["prompt"] if template == "completion" else python["prompt"][0]["content"]
        assert task["buggy_solution"].strip() in text
        assert "assert" not in json.dumps([python, javascript])
    assert load_suite("humanevalfix").digest != load_suite("humanevalpack").digest
    assert crossvet.check("humanevalfix", limit=3, parallel=1).ok


@pytest.mark.whole_suite
def test_on_humanevalfix_the_references_pass_and_the_buggy_code_fails(data):
    tasks = [task for name in ("python", "js") for task in read(data / "humanevalpack" / f"{name}.jsonl")]
    answers = [
        {"task_id": task["task_id"], "answer": f"```\n{task['prompt']}{task[key]}\n```", "is_right": is_right}
        for key, is_right in (("canonical_solution", True), ("buggy_solution", False))
        for task in tasks
    ]
    rows = read(crossvet.evaluate(write(Path("a.ndjson"), answers), suite="humanevalfix", timeout=1))
    assert "ERROR" not in {row["status"] for row in rows}
    odd = [row for row in rows if (row["status"] == "PASS") != row["is_right"]]
    assert [(row["name"], row["missing_package"]) for row in odd] == [("JavaScript/162", "js-md5")]
