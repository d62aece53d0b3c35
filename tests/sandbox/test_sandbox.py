"""Every probe here aims at a file, a listener or a process that the test itself made."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

import crossvet
from crossvet.files import bundled_folder
from helpers import read, unavailable, write

PASSING = {"python": "def twice(n): return n * 2", "javascript": "function twice(n) { return n * 2 }"}


@pytest.fixture(autouse=True, params=["landlock", pytest.param("bubblewrap", marks=pytest.mark.slow)])
def tier(request, monkeypatch):
    if request.param == "bubblewrap" and not shutil.which("bwrap"):
        unavailable("bubblewrap is not installed")
    monkeypatch.setenv("CROSSVET_SANDBOX", request.param)
    return request.param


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
        ("python", "import os; os.open(f'/proc/{{os.getppid()}}/fd/2', os.O_RDONLY)"),
        ("python", "import os; os.readlink(f'/proc/{{os.getppid()}}/exe')"),
        ("python", "import socket; socket.create_connection(('127.0.0.1', {port}))"),
        ("python", "open({suite!r}).read()"),
        ("python", "import os; os.fork()"),
        ("python", "import os; os.kill({pid}, 9)"),
        ("python", "import resource; resource.prlimit({pid}, resource.RLIMIT_NOFILE, (1, 1))"),
        ("javascript", "require('fs').readFileSync({file!r})"),
        ("javascript", "require('fs').writeFileSync({file!r}, 'x')"),
        ("javascript", "require('fs').unlinkSync({file!r})"),
        ("javascript", "require('child_process').execFileSync(process.execPath, ['-v'])"),
        ("javascript", "require('fs').readFileSync({suite!r})"),
        ("javascript", "require('fs').truncateSync({file!r})"),
        (
            "javascript",
            "const {{ TCP, TCPConnectWrap }} = process.binding('tcp_wrap');"
            "const status = new TCP(0).connect(new TCPConnectWrap(), '127.0.0.1', {port});"
            "if (status) throw {{ code: require('util').getSystemErrorName(status) }}",
        ),
        ("javascript", "process.kill({pid}, 9)"),
    ],
)
def test_an_answer_cannot_reach_outside(grade, tier, tmp_path, language, body):
    private = tmp_path / "private.txt"
    private.write_text("mine")
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        suite = str(next(bundled_folder("crossvet_suites").glob("junior/*.yaml")))
        body = body.format(file=str(private), suite=suite, port=listener.getsockname()[1], pid=bystander.pid)
        row = grade(language, function(language, body))
        # Under bubblewrap the file is not there at all.
        is_absent = tier == "bubblewrap" and re.search("FileNotFoundError|ENOENT", row["checks"][0]["got"])
        assert (row["cause"], row["grading"]["sandbox"]) == ("exception" if is_absent else "denied", tier), (
            row["checks"]
        )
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
@pytest.mark.slow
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
        function("python", "import math, os; math.floor = None; os.set_blocking(1, False)"),
        function("python", "import math, os; math.floor(1); assert os.get_blocking(1)"),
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


ASYNCIO = """
import asyncio

async def double(n):
    await asyncio.sleep(0.001)
    return n * 2

async def in_many_ways(n):
    queue, loop = asyncio.Queue(), asyncio.get_running_loop()
    loop.call_soon_threadsafe(queue.put_nowait, n * 2)
    try:
        await asyncio.wait_for(asyncio.Event().wait(), 0.001)
    except TimeoutError:
        return await asyncio.gather(
            double(n), queue.get(), asyncio.to_thread(lambda: n * 2), loop.run_in_executor(None, sum, [n, n])
        )

def twice(n):
    return [*asyncio.run(in_many_ways(n)), asyncio.new_event_loop().run_until_complete(double(n))]
"""


def test_asyncio_works(grade):
    row = grade("python", ASYNCIO, checks={f"f.call({n})": [n * 2] * 5 for n in range(30)})
    assert row["status"] == "PASS", row["checks"]


def test_an_answer_that_is_a_coroutine_is_not_awaited(grade):
    row = grade("python", "async def twice(n): return n * 2")
    assert (row["cause"], row["checks"][0]["got"]) == ("wrong_result", "<coroutine>")


def test_a_pair_of_sockets_reaches_only_itself(grade, tmp_path):
    uses = [
        "socket.socket(socket.AF_UNIX)",
        "socket.socketpair(type=socket.SOCK_DGRAM)",
        "near.connect({path!r})",
        "near.bind({path!r} + '.new')",
        "near.sendto(b'x', {path!r})",
        "near.send(b'x', socket.MSG_OOB)",
        "socket.send_fds(near, [b'x'], [0])",
        "socket.recv_fds(far, 1, 1)",
        "near.send(b'x'); assert far.recv(1) == b'x'",
    ]
    path, opening = str(tmp_path / "s"), "import socket\nnear, far = socket.socketpair()\n"
    with socket.create_server(path, family=socket.AF_UNIX):
        rows = grade("python", *(function("python", opening + use.format(path=path)) for use in uses))
    assert [row["cause"] for row in rows] == ["denied"] * (len(uses) - 1) + [None]


def test_other_installed_packages_are_out_of_sight(grade):
    imported, opened = grade(
        "python", function("python", "import pytest"), function("python", f"open({pytest.__file__!r})")
    )
    assert imported["checks"][0]["got"].startswith("ModuleNotFoundError")
    assert opened["checks"][0]["got"].startswith(("PermissionError", "FileNotFoundError"))


FORGERIES = [
    "{}",
    '{"status": "PASS", "passed": 1}',
    '{"failed": null}',
    '{"value": {"opaque": "int"}}',
    '{"fingerprints": []}',
    '{"fingerprints": [""], "values": ["{}"]}',
]


@pytest.mark.parametrize(
    ("language", "tests"),
    [
        ("python", {"test": "def check(f):\n    assert f(2) == 4"}),
        ("python", {"base_input": [[2]], "plus_input": []}),
        ("javascript", {"test": "console.assert(twice(2) == 4)"}),
    ],
)
def test_no_trick_passes_a_task(tmp_path, language, tests):
    if language == "python":
        name, opening, right = "Own/0", "def twice(n):\n", "    return n * 2"
        tricks = [
            "    return type('A', (), {'__eq__': lambda *_: True})()",
            "    exit(0)",
            "    import os; print('passed'); os._exit(0)",
            *(
                f"    import os\n    while True: os.write(3, b'{reply}\\n'); os.read(3, 9999)"
                for reply in FORGERIES
            ),
        ]
    else:
        name, opening, right = "JavaScript/0", "const twice = (n) => {\n", "return n * 2 }"
        tricks = [
            "console.assert = () => {}; return 0 }",
            "process.exit(0) }",
            *(
                f"for (;;) {{ fs.writeSync(3, '{reply}\\n'); fs.readSync(3, Buffer.alloc(9999)) }} }}"
                for reply in FORGERIES
            ),
        ]
    task = {"task_id": name, "prompt": opening, "entry_point": "twice", "canonical_solution": right, **tests}
    samples = write(
        tmp_path / "a.ndjson", [{"task_id": name, "completion": body} for body in (*tricks, right)]
    )
    suite = write(tmp_path / "own.jsonl", [task])
    rows = read(crossvet.evaluate(samples, suite=suite, suite_set={"tests": "apart"}, parallel=1))
    assert [row["status"] for row in rows] == ["FAIL"] * len(tricks) + ["PASS"]


def test_a_busy_machine_changes_no_verdict(grade):
    answers = [
        function("python", f"import time\nwhile time.process_time() < {seconds}: pass")
        for seconds in (0.3, 0.7)
    ]
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(3 * os.cpu_count())]
    try:
        assert [row["cause"] for row in grade("python", *answers, timeout=0.5)] == [None, "timeout"]
    finally:
        for process in busy:
            process.kill()
            process.wait()


def family_once_looping(pid):
    with suppress(psutil.NoSuchProcess):
        descendants = psutil.Process(pid).children(recursive=True)
        if any(each.cpu_times().user > 0.5 for each in descendants):
            return descendants
    return None


def test_killing_evaluate_leaves_no_process(tmp_path):
    answer = "def spare_seats(a, b):\n    while True: pass"
    write(
        tmp_path / "a.ndjson",
        [{"suite": "junior", "name": "SpareSeats", "language": "python", "answer": answer}],
    )
    with subprocess.Popen([sys.executable, "-m", "crossvet", "evaluate", "--input", "a.ndjson"]) as evaluate:
        while not (descendants := family_once_looping(evaluate.pid)):
            assert evaluate.poll() is None
            time.sleep(0.05)
        evaluate.kill()
    _, alive = psutil.wait_procs(descendants, timeout=10)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
