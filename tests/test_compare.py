import json
from pathlib import Path

import pytest

import crossvet
from helpers import write


def run(name, runtime, *scores, model="m"):
    rows = [
        {"name": f"Q{n}", "language": language, "answer": "", "model": model, "runtime": runtime}
        | {"passed": passed, "total": total, "status": status}
        for n, (language, passed, total, status) in enumerate(scores)
    ]
    return write(Path(f"eval_{name}.ndjson"), rows)


@pytest.fixture
def runs():
    return [
        run("b", "fast", ("python", 2, 4, "FAIL"), ("python", 3, 3, "PASS"), ("javascript", 0, 5, "NO_CODE")),
        run("a", "slow", ("python", 4, 4, "PASS"), ("python", 3, 3, "PASS"), ("javascript", 1, 5, "FAIL")),
    ]


def test_the_table(cli, runs):
    lines = [line.split() for line in cli("compare", *runs).stdout.splitlines()]
    assert lines[0] == ["model", "m"]
    assert lines[2] == ["Runtime", "Python", "JavaScript", "Total", "Score", "Errors"]
    assert lines[4:] == [
        ["fast", "5/7", "0/5", "5/12", "41.7%", "0"],
        ["slow", "7/7", "1/5", "8/12", "66.7%", "0"],
    ]


def test_the_json_and_the_frame(cli, runs):
    cli("compare", ".", "--format", "json", "--output", "c.json")
    first = json.loads(Path("c.json").read_text())["runs"][0]
    assert (first["file"], first["model"], first["runtime"]) == ("eval_a.ndjson", "m", "slow")
    assert first["languages"] == {
        "python": {"passed": 7, "total": 7},
        "javascript": {"passed": 1, "total": 5},
    }
    assert crossvet.compare(runs).table.groupby("runtime")["passed"].sum().to_dict() == {"fast": 5, "slow": 8}


def test_errors_are_counted_apart(cli):
    path = run("e", "r", ("python", 1, 2, "FAIL"), ("python", 0, 9, "ERROR"))
    assert cli("compare", path, status=1).stdout.split()[-5:] == ["r", "1/2", "1/2", "50.0%", "1"]


def test_runs_alike_in_all_else_are_told_apart_by_file(cli):
    files = [run(name, "r", ("python", 1, 2, "FAIL")) for name in ("x_1", "x_2")]
    assert [line.split()[:2] for line in cli("compare", *files).stdout.splitlines()[-2:]] == [
        ["r", "1"],
        ["r", "2"],
    ]


def test_different_questions_are_not_compared_in_silence(cli, runs):
    assert "different questions" in cli("compare", runs[0], run("c", "r", ("python", 1, 2, "FAIL"))).stderr


def test_a_name_stays_text(cli):
    path = run("t", "[red]x[/red] :smile:", ("python", 1, 2, "FAIL"), model="\x1b[2Jm")
    printed = cli("compare", path).stdout
    assert "\\x1b[2Jm" in printed
    assert "[red]x[/red] :smile:" in printed


def test_bad_input(cli, runs):
    ungraded = write(Path("a.ndjson"), [{"name": "Q", "language": "python", "answer": ""}])
    assert "a.ndjson:1: this row has no 'status'" in cli("compare", ungraded, status=2).stderr
    assert "would be lost" in cli("compare", *runs, "--output", runs[0], status=2).stderr


def test_the_stored_results_of_can_ai_code(can_ai_code):
    runs = crossvet.compare(can_ai_code / "results").runs
    assert [
        (run.runtime, run.languages["python"].passed, run.languages["javascript"].passed) for run in runs
    ] == [
        ("vllm", 91, 89),
        ("ctranslate2", 65, 69),
        ("vllm", 86, 87),
        ("ctranslate2", 88, 87),
    ]
