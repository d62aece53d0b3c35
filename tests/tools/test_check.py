import json
import re
from math import nan
from pathlib import Path

import pytest
import yaml

import crossvet
from crossvet.errors import InputError
from helpers import write


def question(solution="def f(n): return n", **checks):
    checks = checks or {"one": {"eq": 1}, "two": {"eq": 2}}
    checks = {name: {"assert": f"f.call({n})", **each} for n, (name, each) in enumerate(checks.items(), 1)}
    return {"Signature": "f(n)", "Input": "i", "Output": "o", "Checks": checks, "Solution": {"py": solution}}


def suite(**questions):
    Path("s.yaml").write_text(yaml.safe_dump(questions, sort_keys=False))
    return "s.yaml"


def problems(path):
    return {each.name: each.problems for each in crossvet.check(path).questions}


def test_it_names_the_checks_that_lost_points_and_no_others():
    checks = {
        "close": {"eq": [1.0000000001, 0]},
        "half": {"eq": [2, 5], "weight": 2, "tolerance": 0.5},
        "neither": {"eq-any": ["é", None]},
    }
    assert problems(suite(Q=question("def f(n): return [n, 0]", **checks)))["Q"] == [
        "the python solution earns 2 of 4 (wrong_result): "
        "the check 'half', f.call(2), expected [2, 5] within 0.5 and got [2, 0]; "
        """the check 'neither', f.call(3), expected one of ["é", null] and got [3, 0]"""
    ]


def test_many_failed_checks_are_counted():
    [problem] = problems(suite(Q=question("def f(n): raise KeyError", **{n: {"eq": n} for n in "abcde"})))[
        "Q"
    ]
    assert (problem.count("KeyError"), problem.endswith("; and 2 more")) == (3, True)


def test_always_returning_nan_is_caught():
    found = problems(suite(Q=question("def f(n): return float('nan')", empty={"eq": nan})))
    assert found["Q"] == ["a function that always returns NaN earns full marks"]


def test_it_goes_on_past_questions_that_cannot_be_read_or_graded(cli):
    path = suite(
        Text="not a question",
        Weightless=question(one={"eq": 1, "weight": 0}),
        Endless=question(one={"assert": "'a' * 10**9", "eq": 1}),
        Sound=question(),
    )
    result = cli("check", path, status=2)
    fault, summary = result.stdout.splitlines()
    assert fault.startswith("Endless: The check 'a' * 10**9 cannot run")
    assert summary.startswith("1 of 4 questions are sound")
    assert [line.split(": ")[2] for line in result.stderr.splitlines()] == ["Text", "Weightless"]
    report = json.loads(cli("check", path, "--format", "json", status=2).stdout)
    assert [each["unreadable"] for each in report["questions"]] == [True, True, False, False]
    with pytest.raises(InputError, match="Text: this is not a question"):
        crossvet.prepare(path)


def test_a_suite_with_nothing_readable_is_refused():
    with pytest.raises(InputError, match="Q: 'Input' is missing"):
        crossvet.check(suite(Q={"Signature": "f()"}))


def test_it_goes_on_past_broken_tasks(cli):
    sound = {"prompt": "def f(n):\n", "entry_point": "f", "canonical_solution": "    return n\n"}
    tasks = {
        "Tests": {"test": "import nowhere"},
        "Reference": {"canonical_solution": "    return 1 / 0\n", "base_input": [[1]]},
        "Wrong": {"test": "assert f(1) == 2"},
        "Sound": {"test": "assert f(1) == 1"},
    }
    path = write(Path("t.jsonl"), [{"task_id": name, **sound, **own} for name, own in tasks.items()])
    tests, reference, wrong, summary = cli("check", path, status=1).stdout.splitlines()
    assert re.match("Tests: .*nowhere", tests)
    assert re.match("Reference: .*ZeroDivisionError", reference)
    assert wrong.startswith("Wrong: the python solution earns 0 of 1 (wrong_result): assert f(1) == 2")
    assert summary.startswith("1 of 4 questions are sound")
