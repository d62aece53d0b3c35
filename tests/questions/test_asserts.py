"""Calls that are sent ahead give the grades that one call at a time would."""

from contextlib import closing

import pytest

import crossvet
from crossvet.languages import calling
from crossvet.languages.readiness import choose_tier
from crossvet.questions.asserts import Asserts
from crossvet.sandbox.pool import Sandbox
from helpers import read, write

IN_A_ROW = "assert f(1) == 2\nassert f(2) == 4, 'why'\nassert(f(3) == 6)"
COUNTS_ITS_CALLS = "    twice.calls = getattr(twice, 'calls', 0) + 1\n    return twice.calls"


def task(tests):
    body = "".join(f"    {line}\n" for line in tests.split("\n"))
    return {
        "task_id": "Own/0",
        "prompt": "def twice(n):\n",
        "entry_point": "twice",
        "canonical_solution": "    return n * 2",
        "test": f"def check(f):\n{body}",
    }


def grades(folder, tests, *completions, timeout=0.3):
    samples = write(folder / "a.ndjson", [{"task_id": "Own/0", "completion": each} for each in completions])
    suite = write(folder / "own.jsonl", [task(tests)])
    rows = read(
        crossvet.evaluate(
            samples, suite=suite, parallel=1, timeout=timeout, rerun=True, suite_set={"tests": "apart"}
        )
    )
    return [(row["cause"] or row["status"], row["checks"] and row["checks"][0]["got"]) for row in rows]


@pytest.mark.parametrize(
    ("tests", "arguments"),
    [
        (IN_A_ROW, ["[1]", "[2]", "[3]"]),
        ("for n in range(2):\n    assert abs(f(n) - 2 * n) < 1e-6", ["[0]", "[1]"]),
        ("assert f(f(1)) == 4", ["[1]"]),
        ("result = f(1)\nassert f(result) == 4", ["[1]"]),
        ("if f(1) == 2:\n    assert f(2) == 4", ["[1]"]),
        ("assert f('x' * 10**6)", []),
    ],
)
def test_only_calls_that_depend_on_no_result_are_foreseen(tests, arguments):
    with closing(Sandbox(choose_tier())) as sandbox:
        calls = Asserts.from_entry("Own/0", task(tests))._rehearse(calling.Testers(sandbox))
    assert calls == [f'{{"arguments": {each}}}' for each in arguments]


def test_the_first_failure_is_the_one_that_counts(tmp_path, monkeypatch):
    failures = {
        "return 0": "wrong_result",
        "raise ValueError": "exception",
        "raise MemoryError": "memory",
        "import os; os._exit(1)": "exception",
        "import os; os.write(3, b'x\\n')": "exception",
        "while True: pass": "timeout",
    }
    pairs = [(first, second) for first in failures for second in failures if "while" not in first]
    pairs.append(("while True: pass", "return 0"))
    answers = [
        f"    if n == 2:\n        {first}\n    if n == 3:\n        {second}\n    return n * 2"
        for first, second in pairs
    ]
    ahead = grades(tmp_path, IN_A_ROW, *answers)
    assert [cause for cause, _ in ahead] == [failures[first] for first, _ in pairs]
    monkeypatch.setattr(Asserts, "_rehearse", lambda *_: [])
    assert grades(tmp_path, IN_A_ROW, *answers) == ahead


def test_a_later_loop_does_not_hide_a_wrong_result_from_slow_tests(tmp_path):
    tests = "assert f(1) == 2 and not __import__('time').sleep(0.6)\nassert f(2) == 4\nassert f(3) == 6"
    answer = "    import time\n    time.sleep(0.1 * (n == 2))\n    while n == 3: pass\n    return 2"
    assert grades(tmp_path, tests, answer) == [("wrong_result", "assert f(2) == 4")]


@pytest.mark.parametrize(
    "tests",
    [
        "assert f(0) == 1 and f(5) == 2\nassert f(0) == 3",
        "assert f(1) == 1 and f(True) == 2\nassert f(1) == 3",
        "assert f(0) == 1\nif f(0) == 2:\n    assert f(0) == 3",
        "import random\nassert f(0) == 1 + int(random.random())\nassert f(random.random()) == 2",
        "try:\n    assert f(0) + f(5) == 3\nexcept BaseException:\n    pass\nassert f(0) == 3",
        "left = [2, 1]\nwhile left:\n    assert f(0) == left.pop()",
        "left = [1]\nassert f(0) == left.pop()\nwhile left: pass",
    ],
)
def test_tests_that_make_other_calls_than_were_foreseen_still_hold(tmp_path, tests):
    answers = COUNTS_ITS_CALLS, "    return 7", f"{COUNTS_ITS_CALLS}  # again"
    assert [cause for cause, _ in grades(tmp_path, tests, *answers)] == ["PASS", "wrong_result", "PASS"]


def test_a_failure_in_a_call_that_the_tests_never_make_costs_nothing(tmp_path):
    tests = "left = [1]\nassert f(1) == 2 * left.pop()\nif left:\n    assert f(0)"
    assert grades(tmp_path, tests, "    return 2 // n") == [("PASS", True)]


def test_tests_that_catch_everything_do_not_spoil_the_next_answer(tmp_path):
    tests = "try:\n    f(0)\nexcept BaseException:\n    pass\nassert f(1) == 2"
    causes = [cause for cause, _ in grades(tmp_path, tests, "    return 2 // n", "    return n * 2")]
    assert causes == ["exception", "PASS"]


def test_calls_and_results_may_fill_the_channel(tmp_path):
    tests = "for n in range(300):\n    assert f('x' * 999) == 'x' * 9990"
    assert grades(tmp_path, tests, "    return n * 10", timeout=5) == [("PASS", True)]


def test_the_calls_share_one_allowance(tmp_path):
    answer = "    import time\n    while time.process_time() < n / 100: pass\n    return n * 2"
    [(cause, _)] = grades(tmp_path, "for n in range(60):\n    assert f(n) == n * 2", answer)
    assert cause == "timeout"
