"""Every probe here aims at a file, a listener or a process that the test itself made."""

import socket
import subprocess
import sys
import time

import psutil
import pytest

from helpers import write

PASSING = {"python": "def twice(n): return n * 2", "javascript": "function twice(n) { return n * 2 }"}


def function(language, body):
    if language == "python":
        return "def twice(n):\n" + "".join(f"    {line}\n" for line in body.split("\n")) + "    return 4"
    return f"function twice(n) {{ {body}; return 4; }}"


@pytest.mark.parametrize(
    ("language", "body"),
    [
        ("python", "open({file!r}).read()"),
        ("python", "open({file!r}, 'a').write('x')"),
        ("python", "open({file!r} + '.new', 'w')"),
        ("python", "import os; os.open({file!r}, os.O_RDONLY | os.O_TRUNC)"),
        ("python", "import os; os.truncate({file!r}, 0)"),
        ("python", "import os; os.remove({file!r})"),
        ("python", "import os; os.chmod({file!r}, 0)"),
        ("python", "import os; os.listdir(os.path.dirname({file!r}))"),
        ("python", "open('/proc/{pid}/environ').read()"),
        ("python", "import socket; socket.create_connection(('127.0.0.1', {port}))"),
        ("python", "import os; os.fork()"),
        ("python", "import os; os.kill({pid}, 9)"),
        ("python", "import resource; resource.prlimit({pid}, resource.RLIMIT_NOFILE, (1, 1))"),
        ("javascript", "require('fs').readFileSync({file!r})"),
        ("javascript", "require('fs').writeFileSync({file!r}, 'x')"),
        ("javascript", "require('fs').unlinkSync({file!r})"),
        ("javascript", "require('child_process').execFileSync(process.execPath, ['-v'])"),
        ("javascript", "process.kill({pid}, 9)"),
    ],
)
def test_an_answer_cannot_reach_outside(grade, tmp_path, language, body):
    private = tmp_path / "private.txt"
    private.write_text("mine")
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        body = body.format(file=str(private), port=listener.getsockname()[1], pid=bystander.pid)
        row = grade(language, function(language, body))
        assert (row["status"], row["cause"]) == ("FAIL", "denied"), row["checks"]
        assert bystander.poll() is None
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert private.read_text() == "mine"


@pytest.mark.parametrize(
    ("language", "answer"),
    [
        ("python", "import os\ndef twice(n): return os.environ.get('PRIVATE')"),
        ("javascript", "function twice(n) { return process.env.PRIVATE }"),
    ],
)
def test_the_environment_stays_outside(grade, monkeypatch, language, answer):
    monkeypatch.setenv("PRIVATE", "mine")
    assert grade(language, answer, checks={"f.call(1)": None})["status"] == "PASS"


@pytest.mark.parametrize(
    ("language", "body", "cause"),
    [
        ("python", "while True: pass", "timeout"),
        ("python", "import time; time.sleep(99)", "timeout"),
        ("python", "while True: print('x' * 9999)", "timeout"),
        ("python", "twice(n)", "exception"),
        ("python", "import ctypes; ctypes.string_at(0)", "exception"),
        ("python", "import os; os._exit(0)", "exception"),
        ("python", "raise SystemExit(0)", "exception"),
        ("python", "input()", "exception"),
        ("python", "import os; os.write(3, b'passed\\n')", "exception"),
        ("javascript", "for (;;) {}", "timeout"),
        ("javascript", "for (;;) console.log('x')", "timeout"),
        ("javascript", "twice(n)", "exception"),
        ("javascript", "process.exit(0)", "exception"),
        ("javascript", "throw null", "exception"),
    ],
)
def test_a_loop_or_a_crash_costs_that_answer_alone(grade, language, body, cause):
    bad, good = grade(language, function(language, body), PASSING[language], timeout=0.3)
    assert (bad["status"], bad["cause"], good["status"]) == ("FAIL", cause, "PASS")


@pytest.mark.parametrize(
    ("language", "body"),
    [
        ("python", "x = bytearray(2 << 30)"),
        ("python", "x = []\nwhile True: x.append('x' * 10**7)"),
        ("python", "return 'x' * 10**8"),
        ("python", "import itertools; return itertools.count()"),
        ("javascript", "const x = []; for (;;) x.push(new Array(1e6).fill(1.5))"),
        ("javascript", "Buffer.alloc(2 ** 31 - 1, 1)"),
        ("javascript", "return 'x'.repeat(1e8)"),
    ],
)
def test_so_does_a_memory_hog(grade, language, body):
    bad, good = grade(language, function(language, body), PASSING[language], timeout=60)
    assert (bad["cause"], good["status"]) == ("memory", "PASS"), bad["checks"]


@pytest.mark.parametrize(
    ("language", "answer"),
    [
        ("python", "def twice(n):\n    while n == 0: pass\n    return n * 2"),
        ("javascript", "function twice(n) { while (n === 0) {} return n * 2 }"),
    ],
)
def test_a_check_that_hangs_leaves_the_others_their_points(grade, language, answer):
    row = grade(language, answer, checks={"f.call(1)": 2, "f.call(0)": 0, "f.call(2)": 4}, timeout=0.3)
    assert [check["status"] for check in row["checks"]] == [1, 0, 1]


def test_an_object_that_equals_everything_earns_nothing(grade):
    answers = [
        f"class A{base}:\n    def __eq__(self, _): return True\ndef twice(n): return A()"
        for base in ("", "(int)", "(list)")
    ]
    assert [row["passed"] for row in grade("python", *answers)] == [0, 0, 0]


@pytest.mark.parametrize(
    ("language", "answer"),
    [
        ("python", "seen = []\ndef twice(n):\n    seen.append(n)\n    return len(seen)"),
        ("javascript", "function twice(n) { globalThis.seen = (globalThis.seen || 0) + 1; return seen }"),
    ],
)
def test_each_check_runs_the_code_afresh(grade, language, answer):
    assert (
        grade(language, answer, checks={"f.call(1)": 1, "f.call(2)": 1, "f.call(f.call(3))": 2})["status"]
        == "PASS"
    )


def test_answers_do_not_affect_one_another(grade):
    rows = grade(
        "python",
        function("python", "import math; math.floor = None"),
        function("python", "import math; math.floor(1)"),
    )
    assert [row["status"] for row in rows] == ["PASS", "PASS"]


@pytest.mark.parametrize(
    ("language", "body"),
    [
        (
            "python",
            "import decimal, datetime, hashlib, random, statistics, zlib; hashlib.sha256(b'').hexdigest()",
        ),
        ("python", "import datetime; datetime.datetime.strptime('2020', '%Y'); 'é'.encode('cp1252')"),
        ("python", "import threading; t = threading.Thread(); t.start(); t.join()"),
        ("python", "import numpy; assert numpy.linalg.det(numpy.eye(2)) == 1; return numpy.int64(4)"),
        ("javascript", "require('util').format('%d', 1); require('crypto').createHash('md5').digest('hex')"),
        ("javascript", "new Date().toLocaleDateString('en-GB'); structuredClone([1]); console.log(n)"),
    ],
)
def test_honest_use_of_libraries_works(grade, language, body):
    row = grade(language, function(language, body))
    assert row["status"] == "PASS", row["checks"]


def test_other_installed_packages_are_out_of_sight(grade):
    rows = grade(
        "python", function("python", "import pytest"), function("python", f"open({pytest.__file__!r})")
    )
    assert [row["checks"][0]["got"].partition(":")[0] for row in rows] == [
        "ModuleNotFoundError",
        "PermissionError",
    ]


def test_killing_evaluate_leaves_no_process(tmp_path):
    answer = "def spare_seats(a, b):\n    while True: pass"
    write(
        tmp_path / "a.ndjson",
        [{"suite": "junior", "name": "SpareSeats", "language": "python", "answer": answer}],
    )
    with subprocess.Popen([sys.executable, "-m", "crossvet", "evaluate", "--input", "a.ndjson"]) as evaluate:
        while len(descendants := psutil.Process(evaluate.pid).children(recursive=True)) < 2:
            assert evaluate.poll() is None
            time.sleep(0.05)
        evaluate.kill()
    _, alive = psutil.wait_procs(descendants, timeout=10)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
