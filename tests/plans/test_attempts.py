"""A scripted server stands for the model, since no small one can be made to fail and then succeed."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import yaml

import crossvet
from crossvet.errors import InputError
from crossvet.plans.model_process import ModelProcess
from fake_endpoint import chat, endpoint, flags_for
from helpers import read, write
from in_process import start_no_model_process
from own_code import graded, problem, problem_file, suite_with_tests, task_file, yaml_suite

RIGHT, WRONG = "def twice(n): return n * 2", "def twice(n): return n + 1"


@pytest.fixture
def suite():
    """The name of each question is the attempt at which `improving` solves it."""
    checks = {"one": {"assert": "f.call(1)", "eq": 2}, "five": {"assert": "f.call(5)", "eq": 10}}
    questions = {
        f"Q{n}": {"Signature": "twice(n)", "Input": f"<{n}>", "Output": "o", "Checks": checks}
        for n in (1, 2, 3, 9)
    }
    Path("suite.yaml").write_text(yaml.safe_dump(questions, sort_keys=False))
    return "suite.yaml"


def attempt_of(request):
    return sum(message["role"] == "user" for message in request.body["messages"])


def question_of(request):
    return int(request.body["messages"][0]["content"].partition("<")[2][0])


def improving(request):
    return chat("<think>hmm</think>" + (RIGHT if attempt_of(request) >= question_of(request) else WRONG))


def flags(url, suite, attempts=3):
    return ("run", *flags_for(url), "--suite", suite, "--language", "python", "--attempts", attempts)


def test_failed_answers_go_back_and_each_attempt_has_its_file(cli, suite, monkeypatch):
    started, start = [], ModelProcess.__init__
    monkeypatch.setattr(ModelProcess, "__init__", lambda *given: started.append(start(*given)))
    with endpoint(improving) as (url, requests):
        result = json.loads(cli(*flags(url, suite), "--format", "json").stdout)
        assert (sorted(map(attempt_of, requests)), len(started)) == ([1] * 4 + [2] * 3 + [3] * 2, 1)
        table = cli(*flags(url, suite)).stdout
        assert len(requests) == 9

    first, reply, feedback = next(each for each in requests if attempt_of(each) == 2).body["messages"]
    assert (first["role"], reply, feedback["role"]) == (
        "user",
        {"role": "assistant", "content": WRONG},
        "user",
    )
    assert "twice(5), expected 10 and got 6" in feedback["content"]
    files = result["cells"][0]["attempts"]
    assert [[(row["attempt"], row["passed"]) for row in read(file)] for file in files] == [
        [(1, 2), (1, 1), (1, 1), (1, 1)],
        [(1, 2), (2, 2), (2, 1), (2, 1)],
        [(1, 2), (2, 2), (3, 2), (3, 1)],
    ]
    assert [each["passed"] for each in result["runs"][0]["by_attempt"]] == [5, 6, 7]
    assert all(words in " ".join(table.split()) for words in ("Attempt 3", "the model was shown the error"))
    assert "expected 10 and got 6" in Path("results/report.html").read_text()
    comparison = crossvet.compare("results")
    assert [(run.label, run.score.passed) for run in comparison.runs] == [
        (f"attempt={n}", 4 + n) for n in (1, 2, 3)
    ]
    assert (comparison.repeats, comparison.warnings) == ([], [])


def test_each_sample_has_its_own_attempts_and_none_enters_pass_at_k(suite, monkeypatch):
    start_no_model_process(monkeypatch)

    def respond(request):
        seeds.append(request.body["seed"])
        return chat(RIGHT if len(seeds) == 1 or attempt_of(request) > 1 else WRONG)

    seeds = []
    with endpoint(respond) as (url, _):
        plan = {"model": "m", "runtime": "openai", "base_url": url, "suite": suite, "language": "python"}
        plan |= {
            "test": "Q1",
            "iterations": 3,
            "attempts": 5,
            "batch_size": 1,
            "set": {"temperature": 1, "seed": 1},
        }
        [cell] = crossvet.run(plan).cells
    assert [(row["sample"], row["attempt"], row["status"]) for row in read(cell.evaluated)] == [
        (0, 1, "PASS"),
        (1, 2, "PASS"),
        (2, 2, "PASS"),
    ]
    assert (len(cell.attempts), cell.evaluated.pass_at_k, len(set(seeds[3:]))) == (2, {}, 2)


def test_a_servers_failure_is_in_no_score_and_costs_no_saved_answer(cli, suite, monkeypatch):
    start_no_model_process(monkeypatch)

    def faulty(request):
        is_down = (question_of(request), attempt_of(request)) in down
        return (400, {"error": {"message": "too long for the context"}}) if is_down else improving(request)

    down = {(3, 1), (9, 2)}
    with endpoint(faulty) as (url, requests):
        [run] = json.loads(cli(*flags(url, suite, 2), "--format", "json", status=1).stdout)["runs"]
        assert (run["errors"], [(each["passed"], each["total"]) for each in run["by_attempt"]]) == (
            2,
            [(4, 6), (4, 4)],
        )
        down, requests[:] = (), []
        [run] = json.loads(cli(*flags(url, suite, 2), "--format", "json").stdout)["runs"]
    assert sorted((question_of(each), attempt_of(each)) for each in requests) == [(3, 1), (3, 2), (9, 2)]
    assert (run["errors"], run["passed"], run["total"]) == (0, 6, 8)


@pytest.mark.slow
def test_a_kill_in_the_second_attempt_loses_nothing(cli, suite):
    def respond(request):
        if (question_of(request), attempt_of(request)) == (9, 2) and not killed.is_set():
            killed.wait(60)
        return improving(request)

    killed = threading.Event()
    with endpoint(respond) as (url, requests):
        with subprocess.Popen([sys.executable, "-m", "crossvet", *map(str, flags(url, suite, 2))]) as process:
            while (
                sum(file.read_text().count("\n") for file in Path("results/attempts").glob("*.partial")) < 2
            ):
                assert not killed.wait(0.05)
                assert process.poll() is None
            process.kill()
        killed.set()
        requests.clear()
        cli(*flags(url, suite, 2))
    assert [(question_of(each), attempt_of(each)) for each in requests] == [(9, 2)]


def test_other_feedback_means_new_attempts(cli, suite, monkeypatch):
    start_no_model_process(monkeypatch)
    with endpoint(improving) as (url, requests):
        cli(*flags(url, suite, 2))
        cli(*flags(url, suite, 2), "--timeout", 1)
    assert sorted(map(attempt_of, requests)) == [1] * 4 + [2] * 6


def feedback(suite, *answers, **flags):
    return [row["grading"]["feedback"] for row in graded(suite, answers, with_feedback=True, **flags)]


@pytest.mark.parametrize("method", [None, "twice"])
def test_no_hidden_contest_test_reaches_the_model(method):
    suite = problem_file(problem([("2", "4")], [("777", "1554")], method))
    bodies = ["return 5", "return 4", "return 4 if n == 2 else {}[n]", "return 4 if n == 2 else exit(str(n))"]
    forged = """b'{"cause": "syntax_error", "detail": "%d"}\\n' % n"""
    bodies.append(f"import os; return 4 if n == 2 else os.write(3, {forged}) / 0")
    start = "" if method else "\nprint(twice(int(input())))"
    public, *hidden = feedback(suite, *(f"def twice(n): {body}{start}" for body in bodies))
    assert 'with the input "2", expected "4" and got "5' in public["text"]
    assert all("hidden test" in each["text"] and not set("0123456789") & set(each["text"]) for each in hidden)
    assert {each["shows"] for each in (public, *hidden)} == {"public_tests"}


@pytest.mark.parametrize(
    ("keys", "way"),
    [
        ({"example_test": "def check(f): assert f(2) == 4"}, "apart"),
        ({"example_test": "def check(f): assert f(2) == 4"}, "together"),
        ({"base_input": [[2]], "plus_input": [[777]], "canonical_solution": "    return n * 2"}, "apart"),
    ],
)
def test_no_hidden_test_of_a_task_reaches_the_model(keys, way):
    suite = task_file("def check(f):\n    assert f(777) == 1554\n    assert f(2) == 4", **keys)
    answers = ("def twice(n): return 5", "def twice(n): return 4", "def twice(n): return {2: 4}[n]")
    public, *hidden = feedback(suite, *answers, suite_set={"tests": way})
    assert set("245") <= set(public["text"])
    assert not any("777" in each["text"] or "1554" in each["text"] for each in (public, *hidden))
    assert all("hidden test" in each["text"] for each in hidden)


def test_feedback_is_what_a_programmer_would_see():
    checks = yaml_suite(
        Signature="twice(n)", Input="i", Output="o", Checks={"c": {"assert": "f.call(2)", "eq": 4}}
    )
    cut = {"answer": "def twice(n):\n    return (n", "finish": "length"}
    told = feedback(
        checks, "def twice(n):\n    return n +* 2\n\nDone.", "def twice(n): return n / 0", "No.", cut
    )
    tests = suite_with_tests("from solution import twice\ndef test_two(): assert twice(2) == 4")
    told += feedback(tests, WRONG, "def twice(n):\n    return object() + n", "def twice(n): return object()")
    expected = [
        "SyntaxError: invalid syntax (answer.py, line 2)",
        "ZeroDivisionError",
        "does not hold the code",
        "cut off",
        "test_two: assert twice(2) == 4: the two sides were 3 and 4",
        "from `return object() + n`, at assert twice(2) == 4",
        "<object object at 0x...>",
    ]
    assert [words for words, each in zip(expected, told, strict=True) if words not in each["text"]] == []


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"template": "Wizard-Coder"}, "continues a chat"),
        ({"params": "beams", "set": {"num_return_sequences": 2}}, "one answer to each request"),
        ({"until_decided": True}, "judges first attempts"),
        ({"suite": str(Path(__file__).parents[1] / "samples" / "winogrande.csv")}, "ask for code"),
    ],
)
def test_what_cannot_have_attempts_is_refused_before_a_model_loads(keys, words):
    with pytest.raises(InputError, match=words):
        crossvet.run({"model": "./never-loaded", "attempts": 2, **keys})


def test_a_users_own_attempt_field_is_left_alone():
    row = {"name": "Q", "language": "python", "answer": "", "passed": 0, "total": 1, "status": "FAIL"}
    file = write(Path("eval.ndjson"), [row | {"attempt": "second"}])
    assert crossvet.compare(file).runs[0].by_attempt == []


def test_a_real_engine_is_given_the_whole_chat(llama, monkeypatch):
    start_no_model_process(monkeypatch)
    plan = {
        "model": str(llama),
        "limit": 1,
        "language": "python",
        "attempts": 2,
        "set": {"max_new_tokens": 4},
    }
    [cell] = crossvet.run(plan).cells
    (first,), (second,) = map(read, cell.attempts)
    assert (second["attempt"], second["prompt"][:1], len(second["prompt"])) == (2, first["prompt"], 3)
    assert second["prompt_tokens"] > first["prompt_tokens"]
