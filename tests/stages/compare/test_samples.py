"""Runs whose questions have several samples, and not the same number of them."""

import csv
import json
from pathlib import Path

import pytest

import crossvet
from helpers import write

approx = pytest.approx


def samples(name, points, total=1, language="python", **fields):
    """None stands for an error."""
    return [
        {"name": name, "language": language, "sample": number, "answer": "", "passed": passed or 0}
        | {"total": total, "status": {None: "ERROR", total: "PASS"}.get(passed, "FAIL"), **fields}
        for number, passed in enumerate(points)
    ]


def run(name, *questions):
    return write(Path(f"eval_{name}.ndjson"), [row for rows in questions for row in rows])


@pytest.fixture
def uneven():
    return run("uneven", samples("A", [1] * 8), samples("B", [0] * 2), samples("A", [2], 2, "javascript"))


def test_the_score_and_its_range_are_those_of_one_sample_a_question(uneven):
    single = run("single", samples("A", [1]), samples("B", [0]), samples("A", [2], 2, "javascript"))
    comparison = crossvet.compare([uneven, single])
    ours, theirs = comparison.to_json()["runs"]
    assert (ours["passed"], ours["total"], ours["score"]) == (10, 12, 0.75)
    assert (ours["uneven_samples"], theirs["uneven_samples"]) == (True, False)
    assert (ours["low"], ours["high"]) == approx((theirs["low"], theirs["high"]))
    assert ours["languages"]["python"] == approx(theirs["languages"]["python"] | {"passed": 8, "total": 10})
    assert comparison.pairs[0].delta == 0
    assert comparison.table["score"].tolist() == [0.5, 1, 0.5, 1]


@pytest.mark.parametrize("kind", ["table", "markdown", "html"])
def test_a_report_says_why_the_score_is_not_the_ratio_of_the_counts(cli, uneven, kind):
    report = cli("compare", uneven, "--format", kind).stdout
    assert all(part in report for part in ("75.0%", "8/10 (mean 50%)", "a score is the mean over questions"))
    assert "83.3%" not in report
    even = run("even", samples("A", [1, 1]), samples("B", [0, 1]))
    assert "mean over questions" not in cli("compare", even, "--format", kind).stdout


def test_the_csv(cli, uneven):
    [row] = csv.DictReader(cli("compare", uneven, "--format", "csv").stdout.splitlines())
    keys = ("passed", "score", "python_score", "uneven_samples")
    assert [row[key] for key in keys] == ["10", "0.75", "0.5", "True"]


def test_errors_do_not_lighten_a_question_in_a_pool():
    def seeded(seed, hard):
        setup = {"model": "m", "runtime": "r", "params": {"top_p": 0.9, "seed": seed}}
        return run(seed, samples("Easy", [1, 1], **setup), samples("Hard", hard, **setup))

    [pool] = crossvet.compare([seeded(1, [0, None]), seeded(2, [0, 0])]).to_json()["repeats"]
    assert (pool["passed"], pool["total"], pool["score"], pool["noise_floor"]) == (4, 7, approx(0.5), 0)


def test_more_samples_of_an_easy_question_do_not_pass_the_gate(cli):
    old = run("old", samples("A", [1]), samples("B", [1]))
    new = run("new", samples("A", [1] * 99), samples("B", [0]))
    result = cli("compare", new, "--baseline", old, "--max-drop", 5, "--format", "json", status=1)
    assert "50.0 percentage points below" in result.stderr
    assert [each["score"] for each in json.loads(result.stdout)["runs"]] == [1, 0.5]


def test_rows_that_repeat_a_sample_get_one_warning(cli):
    path = run("twice", samples("A", [1]), samples("B", [0, 1]), samples("B", [0, 1]))
    result = cli("compare", path, "--format", "json")
    [warning] = json.loads(result.stdout)["warnings"]
    assert "repeats a name, language and sample in 2 rows, starting with B, python, sample 0" in warning
    assert result.stderr == f"Warning: {warning}\n"


def test_other_suites_and_a_sample_files_unnumbered_rows_are_no_repeats():
    unnumbered = samples("A", [1, 0], answer_kind="completion")
    for row in unnumbered:
        del row["sample"]
    files = [run("unnumbered", unnumbered), run("suites", *(samples("A", [1], suite=name) for name in "ab"))]
    assert [crossvet.compare(file).warnings for file in files] == [[], []]
