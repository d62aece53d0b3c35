import gzip
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

import crossvet
from crossvet.languages.language import Signature
from crossvet.suites.finding import load_suite
from crossvet.suites.published import PUBLISHED, Publication
from helpers import write

QUESTION = "Q:\n  Signature: f(n)\n  Input: i\n  Output: o\n  Checks:\n    a: {assert: f.call(1), eq: 1}\n"


@pytest.mark.parametrize(("name", "count", "fewest_checks"), [("junior", 30, 4), ("expert", 20, 8)])
@pytest.mark.slow
def test_the_bundled_suites_pass_their_self_test(cli, name, count, fewest_checks):
    questions = load_suite(name).questions.values()
    assert len(questions) == count
    assert min(len(question.checks) for question in questions) >= fewest_checks
    assert cli("check", name).stdout.startswith(
        f"{count} of {count} questions are sound. Ran {2 * count} solutions"
    )
    # As answers too, so that extraction has its say.
    rows = [
        {"name": question.name, "language": language, "answer": code}
        for question in questions
        for language, code in question.solutions.items()
    ]
    assert not crossvet.evaluate(write(Path("a.ndjson"), rows), interview=name).causes


def test_check_names_each_kind_of_weak_question(cli):
    def question(checks, **solution):
        checks = {
            f"c{n}": {"assert": f"f.call({given})", "eq": value} for n, (given, value) in enumerate(checks)
        }
        return {"Signature": "f(n)", "Input": "i", "Output": "o", "Checks": checks, "Solution": solution}

    fee = "def f(n): return 0 if n < 10 else min(n - 9, 50) if n != 77 else 3"
    suite = {
        "Sound": question([(9, 0), (10, 1), (77, 3), (99, 50)], python=fee),
        "Wrong": question([(1, 2), (2, 4)], javascript="const f = (n) => n + 1"),
        "Empty": question([(1, None)]),
        "Constant": question([(1, 0), (2, 0)]),
        "Loose": question([(1, 0), (77, 3)], python=fee),
    }
    Path("s.yaml").write_text(yaml.safe_dump(suite))
    report = json.loads(cli("check", "s.yaml", "--format", "json", status=1).stdout)
    problems = {each["name"]: " ".join(each["problems"]) for each in report["questions"]}
    assert problems["Sound"] == ""
    assert "earns 1 of 2 (wrong_result): the check 'c1', f.call(2), expected 4 and got 3" in problems["Wrong"]
    assert "an empty function earns full marks" in problems["Empty"]
    assert "always returns 0" in problems["Constant"]
    assert "python line 1: < to <=" in problems["Loose"]
    assert "1 of 5 questions are sound" in cli("check", "s.yaml", status=1).stdout


def test_the_suites_of_can_ai_code_have_their_known_sizes(can_ai_code):
    for name, count, points in (("junior-v2", 14, 91), ("senior", 3, 74)):
        questions = load_suite(name).questions.values()
        assert (len(questions), sum(check.weight for each in questions for check in each.checks)) == (
            count,
            points,
        )


def test_the_pinned_checksums_are_those_of_the_published_files(data):
    for publication in PUBLISHED.values():
        for name, checksum in publication.sha256.items():
            content = (data / publication.folder / name).read_bytes()
            assert (
                hashlib.sha256(gzip.decompress(content) if name.endswith(".gz") else content).hexdigest()
                == checksum
            )


def test_the_digest_follows_the_checks_and_not_the_layout():
    def digest(text):
        Path("s.yaml").write_text(text)
        return load_suite("s.yaml").reference.digest

    assert (
        digest(QUESTION)
        == digest("# mine\r\n" + QUESTION.replace("\n", "\r\n"))
        != digest(QUESTION.replace("eq: 1", "eq: 2"))
    )
    loose = [digest(QUESTION.replace("eq: 1", f"eq: 1, tolerance: {each}")) for each in ("1e-6", "1.0e-6", 0)]
    assert loose[0] == loose[1] != loose[2] != digest(QUESTION) == "0148892c28b6b13e"


@pytest.mark.parametrize(
    ("text", "names"),
    [("f()", ""), ("f(a, b,)", "ab"), ("def f(a: dict[str, int], *, b=(1, 2), c=',') -> int", "abc")],
)
def test_signatures(text, names):
    assert Signature.parse(text) == Signature("f", tuple(names))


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
        ("eq: 1", "eq: 1, tolerance: -1", "'Checks.a.tolerance': input should be greater than or equal to 0"),
        ("eq: 1", "eq: 1, tolerance: .inf", "'Checks.a.tolerance': input should be a finite number"),
        ("eq: 1", "eq: 1, tolerance: .nan", "'Checks.a.tolerance': input should be"),
        ("eq: 1", "eq: 1, tolerance: 5%", "'Checks.a.tolerance': input should be a valid number"),
        ("eq: 1", "eq: 1, tolerance: true", "'Checks.a.tolerance': expected a number"),
        ("eq: 1", "eq: 1, weight: 0", "s.yaml: Q: 'Checks': every weight is 0"),
        (
            "Input: i",
            "Input: i\n  Solution: {pyhton: x}",
            "unknown language 'pyhton'. Did you mean 'python'?",
        ),
        ("Input: i", "Input: i\n  Solution: {text: x}", "s.yaml: Q: 'Solution': unknown language 'text'"),
        ("Input: i", "Input: i\n  Solution: {python: x, py: y}", "'py' is a second solution in python"),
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


def test_aliases_and_one_weightless_check_are_allowed():
    more = "    b: {assert: f.name, eq: f, weight: 0}\n  Solution: {Py: a, js: b}\n"
    Path("s.yaml").write_text(QUESTION + more)
    assert load_suite("s.yaml").question("Q").solutions == {"python": "a", "javascript": "b"}


def test_a_question_in_two_files_is_refused(cli):
    Path("s").mkdir()
    for name in ("a.yaml", "b.yml"):
        Path("s", name).write_text(QUESTION)
    assert (
        "s/b.yml: the question 'Q' is in s/a.yaml too" in cli("prepare", "--interview", "s", status=2).stderr
    )


@pytest.mark.parametrize("name", ["q.yaml", "q.jsonl.gz"])
def test_a_published_suite_is_downloaded_once_and_only_if_intact(cli, monkeypatch, name):
    task = {
        "task_id": "Q",
        "prompt": "def f():\n",
        "entry_point": "f",
        "canonical_solution": " pass",
        "test": "f()",
    }
    content = (QUESTION if name == "q.yaml" else json.dumps(task)).encode()
    pack = gzip.compress if name.endswith(".gz") else bytes
    whole = pack(content)
    replies = [
        (404, b"", 0),
        (200, whole[:-9], len(whole)),
        (200, whole[:-9], len(whole) - 9),
        (200, pack(b"x"), None),
        (200, whole, None),
    ]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, length = replies.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", length or len(body))
            self.end_headers()
            self.wfile.write(body)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{{name}}"
        monkeypatch.setitem(
            PUBLISHED, "far", Publication(f"far-{name}", url, {name: hashlib.sha256(content).hexdigest()})
        )
        while len(replies) > 1:
            assert (
                f"as $CROSSVET_DATA/far-{name}/{name}"
                in cli("prepare", "--interview", "far", status=1).stderr
            )
        assert list(load_suite("far").questions) == ["Q"]
        server.shutdown()
    assert list(load_suite("far").questions) == ["Q"]
