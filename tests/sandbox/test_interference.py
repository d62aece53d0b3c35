"""Signals from outside. Each goes, by its id, to a process that the test itself started."""

import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest

import crossvet
from crossvet.extensions import LANGUAGES
from crossvet.sandbox.pool import Sandbox
from crossvet.sandbox.program import SandboxError
from helpers import read, unavailable, write

SIGNALS = [signal.Signals[f"SIG{name}"] for name in ("KILL", "TERM", "INT", "HUP", "QUIT", "USR1", "USR2")]
TASKS = {
    "python": {
        "task_id": "Own/0",
        "prompt": "def twice(n):\n",
        "canonical_solution": "    return n * 2",
        "test": "def check(f):\n    result = f(2)\n    while result == 0: pass\n    assert result == 4",
    },
    "javascript": {
        "task_id": "JavaScript/0",
        "prompt": "const twice = (n) => {\n",
        "canonical_solution": "return n * 2 }",
        "test": "const result = twice(2); while (result === 0) {} console.assert(result === 4)",
    },
}
APART = {"tests": "apart"}
LOOPS = {"python": "    while True: pass", "javascript": "for (;;) {} }"}
MAKES_THE_TESTS_LOOP = {"python": "    return 0", "javascript": "return 0 }"}


@pytest.fixture(params=["landlock", pytest.param("bubblewrap", marks=pytest.mark.slow)])
def tier(request, monkeypatch):
    if request.param == "bubblewrap" and not shutil.which("bwrap"):
        unavailable("bubblewrap is not installed")
    monkeypatch.setenv("CROSSVET_SANDBOX", request.param)
    return request.param


def files(folder, language, *completions):
    task = {**TASKS[language], "entry_point": "twice"}
    rows = [{"task_id": task["task_id"], "completion": each} for each in completions]
    return write(folder / "a.ndjson", rows), write(folder / "own.jsonl", [task])


def child_that_works(parent, is_over, seconds=0.5, known=()):
    """The first of the parent's descendants, beyond the known ones, to use this much CPU time."""
    while not is_over():
        with suppress(psutil.NoSuchProcess):
            for each in set(parent.children(recursive=True)) - set(known):
                if sum(each.cpu_times()[:2]) > seconds and not each.children():
                    return each
        time.sleep(0.02)
    pytest.fail("the grading ended first")


@pytest.mark.parametrize("language", TASKS)
@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
def test_each_signal_is_named(tier, language, number):
    known = psutil.Process().children(recursive=True)
    with closing(Sandbox(tier)) as sandbox:
        process = sandbox.start(LANGUAGES[language].runner())
        started = set(psutil.Process().children(recursive=True)) - set(known)
        (child,) = (each for each in started if not each.children())
        child.send_signal(number)
        with pytest.raises(SandboxError, match=number.name):
            process.ask({"code": "", "function": "f"})


def test_a_signal_that_the_host_ignores_still_ends_an_answer():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        test_each_signal_is_named("landlock", "python", signal.SIGHUP)
    finally:
        signal.signal(signal.SIGHUP, before)


@pytest.mark.parametrize(
    ("language", "victim", "number"),
    [
        ("python", "answer", signal.SIGINT),
        ("python", "tester", signal.SIGKILL),
        ("python", "server", signal.SIGTERM),
        *(
            pytest.param(language, victim, number, marks=pytest.mark.slow)
            for language, victim, number in [
                ("python", "answer", signal.SIGKILL),
                ("python", "answer", signal.SIGSTOP),
                ("python", "tester", signal.SIGINT),
                ("python", "tester", signal.SIGSTOP),
                ("python", "tester's server", signal.SIGKILL),
                ("javascript", "answer", signal.SIGTERM),
                ("javascript", "answer", signal.SIGSTOP),
                ("javascript", "tester", signal.SIGINT),
                ("javascript", "server", signal.SIGKILL),
            ]
        ),
    ],
)
def test_it_makes_an_error_of_that_row_alone(tmp_path, tier, language, victim, number):
    first = (MAKES_THE_TESTS_LOOP if "tester" in victim else LOOPS)[language]
    samples, suite = files(tmp_path, language, first, TASKS[language]["canonical_solution"])
    known = psutil.Process().children(recursive=True)
    with ThreadPoolExecutor() as executor:
        graded = executor.submit(
            crossvet.evaluate, samples, suite=suite, suite_set=APART, parallel=1, timeout=30
        )
        child = child_that_works(psutil.Process(), graded.done, known=known)
        (child.parent() if "server" in victim else child).send_signal(number)
    rows = read(graded.result())
    assert [(row["status"], row["cause"]) for row in rows] == [("ERROR", None), ("PASS", None)]


@pytest.mark.parametrize("is_asked_again", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_stopped_fork_server_hangs_nothing(tier, is_asked_again):
    known, program = psutil.Process().children(recursive=True), LANGUAGES["python"].runner()
    with closing(Sandbox(tier)) as sandbox:
        process = sandbox.start(program)
        started = set(psutil.Process().children(recursive=True)) - set(known)
        (server,) = (each.parent() for each in started if not each.children())
        server.suspend()
        process.close()
        if is_asked_again:
            with pytest.raises(SandboxError, match="stopped the fork server"):
                sandbox.start(program)
            assert sandbox.start(program).ask({"code": "", "function": "f"}) == {}
    assert not server.is_running() or server.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("language", "bodies"),
    [
        (
            "python",
            [
                "os.kill(os.getpid(), 9)",
                "os.kill(os.getppid(), 9)",
                "signal.raise_signal(signal.SIGTERM)",
                "signal.pthread_kill(threading.get_ident(), signal.SIGSTOP)",
                "os.abort()",
                "os._exit(137)",
                "os._exit(-9)",
                "raise KeyboardInterrupt",
                "signal.setitimer(signal.ITIMER_REAL, 0.001); time.sleep(9)",
                "os.close(3); time.sleep(99)",
                'os.write(3, b\'{"failed": "killed"}\\n\')',
            ],
        ),
        (
            "javascript",
            [
                "process.kill(process.pid, 9)",
                "process.abort()",
                "process.exit(137)",
                "fs.closeSync(3); for (;;) {}",
            ],
        ),
    ],
)
def test_an_answer_cannot_make_an_error_of_its_own_failure(tmp_path, tier, language, bodies):
    form = "    import os, signal, threading, time; {}" if language == "python" else "{} }}"
    samples, suite = files(tmp_path, language, *map(form.format, bodies))
    rows = read(crossvet.evaluate(samples, suite=suite, suite_set=APART, parallel=1))
    assert [row["status"] for row in rows] == ["FAIL"] * len(bodies)
    assert {row["cause"] for row in rows} == {"denied", "exception"}


@pytest.mark.slow
@pytest.mark.parametrize("with_the_answer", [False, True])
def test_time_for_which_the_host_is_suspended_does_not_count(tmp_path, with_the_answer):
    """The answer sleeps for longer than its limit, but while nobody is waiting for it."""
    body = "    import time\n    while time.process_time() < 0.7: pass\n    time.sleep(4)\n    return 4"
    samples, suite = files(tmp_path, "python", body)
    flags = ["--input", samples, "--suite", suite, "--timeout", "1.5", "--output", "graded.ndjson"]
    with subprocess.Popen([sys.executable, "-m", "crossvet", "evaluate", *flags]) as evaluate:
        host = psutil.Process(evaluate.pid)
        answer = child_that_works(host, lambda: evaluate.poll() is not None, seconds=0.4)
        while answer.status() != psutil.STATUS_SLEEPING:
            time.sleep(0.02)
        time.sleep(0.1)
        suspended = [host, answer] if with_the_answer else [host]
        for process in suspended:
            process.suspend()
        time.sleep(3.5)
        for process in suspended:
            process.resume()
            time.sleep(0.1)
    assert [row["status"] for row in read(tmp_path / "graded.ndjson")] == ["PASS"]
