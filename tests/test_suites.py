import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

import crossvet
from crossvet.suites.finding import load_suite
from crossvet.suites.published import PUBLISHED, Publication
from crossvet.suites.suite import Signature
from helpers import read, write

QUESTION = "Q:\n  Signature: f(n)\n  Input: i\n  Output: o\n  Checks:\n    a: {assert: f.call(1), eq: 1}\n"


def test_every_solution_of_junior_earns_full_marks_and_no_constant_does(tmp_path):
    questions = load_suite("junior").questions.values()
    assert len(questions) == 30
    rows = []
    for question in questions:
        assert question.solutions.keys() == {"python", "javascript"}
        assert len(question.checks) >= 4
        constant = f"def {question.signature.name}(*_): return {question.checks[0].eq!r}"
        for language, answer in [*question.solutions.items(), ("python", constant)]:
            rows.append({"name": question.name, "language": language, "answer": answer})
    graded = read(crossvet.evaluate(write(tmp_path / "a.ndjson", rows), interview="junior"))
    assert [(row["name"], row["status"]) for row in graded] == [
        (question.name, status) for question in questions for status in ("PASS", "PASS", "FAIL")
    ]


def test_the_suites_of_can_ai_code_have_their_known_sizes_and_checksums(can_ai_code):
    for name, count, points in (("junior-v2", 14, 91), ("senior", 3, 74)):
        questions = load_suite(name).questions.values()
        assert (len(questions), sum(question.total for question in questions)) == (count, points)
        files = {
            file.name: hashlib.sha256(file.read_bytes()).hexdigest()
            for file in (can_ai_code / name).iterdir()
        }
        assert files == PUBLISHED[name].sha256


def test_the_digest_follows_the_checks_and_not_the_layout():
    def digest(text):
        Path("s.yaml").write_text(text)
        return load_suite("s.yaml").reference.digest

    assert (
        digest(QUESTION)
        == digest("# mine\r\n" + QUESTION.replace("\n", "\r\n"))
        != digest(QUESTION.replace("eq: 1", "eq: 2"))
    )


@pytest.mark.parametrize(
    ("text", "count"),
    [("f()", 0), ("f(a, b,)", 2), ("def f(a: dict[str, int], *, b=(1, 2), c=',') -> int", 3)],
)
def test_signatures(text, count):
    assert Signature.parse(text) == Signature("f", count)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  Input: i", " Input: i", "s.yaml:3: broken YAML"),
        ("  Input: i\n", "", "s.yaml: Q: 'Input' is missing"),
        ("  Input: i", "  Input: i\n  Input: j", "s.yaml:4: broken YAML (the key 'Input' is given twice)"),
        ("  Input: i", "  Input: i\n  answer: j", "uses the field 'answer' itself"),
        ("Input: i", "Input: !!python/name:os.getcwd", "s.yaml:3: broken YAML"),
        ("f(n)", "f", "not of the form name(a, b)"),
        ("eq: 1", "equals: 1", "unknown key 'Checks.a.equals'"),
        (", eq: 1", "", "needs either 'eq' or 'eq-any'"),
        ("eq: 1", "eq: 2020-01-01", "put it in quotes"),
        ("eq: 1", "eq: 12:30", "s.yaml:6: broken YAML (12:30 would be read as 750"),
        ("eq: 1", "eq: [no]", "no would be read as false"),
        ("eq: 1", "eq: 010", "010 would be read as 8"),
        ("  Input: i", "  Input: i\n  fact: j", "Did you mean 'Fact'?"),
        ("  Input: i", "  Input: i\n  Fact: [j]", "'Fact': input should be a valid string"),
        ("f.call(1)", "'f.args[0].nmae'", "a parameter has no 'nmae'"),
        ("f.call(1)", "f.call(", "'Checks.a.assert': not a Python expression"),
        ("f.call(1)", "f.call(true)", "unknown name 'true'"),
        ("f.call(1)", "f.cal(1)", "f has no 'cal'"),
        ("f.call(1)", "f.call.__globals__", "may not use '__globals__'"),
        (QUESTION, "# nothing", "holds no questions"),
        (QUESTION, "- a list", "not a suite"),
    ],
)
def test_a_bad_suite_is_named(cli, old, new, message):
    Path("s.yaml").write_text(QUESTION.replace(old, new))
    assert message in cli("prepare", "--interview", "s.yaml", status=2).stderr


def test_a_question_in_two_files_is_refused(cli):
    Path("s").mkdir()
    for name in ("a.yaml", "b.yml"):
        Path("s", name).write_text(QUESTION)
    assert (
        "s/b.yml: the question 'Q' is in s/a.yaml too" in cli("prepare", "--interview", "s", status=2).stderr
    )


def test_a_published_suite_is_downloaded_once_and_only_if_intact(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        checksums = {"q.yaml": hashlib.sha256(QUESTION.encode()).hexdigest()}
        monkeypatch.setitem(
            PUBLISHED, "far", Publication("far", f"http://127.0.0.1:{server.server_port}", checksums)
        )
        assert "put q.yaml into $CROSSVET_DATA/far/" in cli("prepare", "--interview", "far", status=1).stderr
        Path("q.yaml").write_text(QUESTION[:-9])
        assert "checksum" in cli("prepare", "--interview", "far", status=1).stderr
        Path("q.yaml").write_text(QUESTION)
        assert list(load_suite("far").questions) == ["Q"]
        server.shutdown()
    assert list(load_suite("far").questions) == ["Q"]
