"""How fast contest programs and test code are graded with the sandbox on. See docs/benchmarks.md."""

import argparse
import base64
import json
import pickle
import random
import re
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import yaml

import grading_tools as tools
from crossvet.suites.finding import load_suite

_SAMPLE = tools.DATA / "livecodebench-sample"
_TESTS_EACH = 20  # the published problems have dozens, where the sample has its statements' two or three
_SAMPLES_EACH = 10
_ROUNDS = 3
_PYTHON = [sys.executable, "-I"]


def _on_two_workers(work: Callable[[Any], None], items: Iterable[Any]) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, items))
    return time.perf_counter() - started


def _all_pass(answers: Path, suite: Path) -> float:
    seconds = tools.crossvet(answers, str(suite))[0]
    assert {row["status"] for row in tools.read(answers.with_suffix(".graded"))} == {"PASS"}
    return seconds


def stdin(folder: Path, only_quick: bool) -> None:
    """The sample's right answers. The fresh Python is spared the imports that LiveCodeBench adds.

    An answer is quick if its own work on the examples takes less time than starting Python for them.
    """
    problems = {each["question_id"]: each for each in tools.read(_SAMPLE / "sample.jsonl")}
    answers = [row for file in sorted(_SAMPLE.glob("answers-*")) for row in tools.read(file)]
    answers = [
        row for row in answers if row["expect_status"] == "PASS" and not problems[row["name"]]["starter_code"]
    ]
    for problem in problems.values():
        own = json.loads(problem["public_test_cases"])
        problem |= {
            "public_test_cases": json.dumps((own * _TESTS_EACH)[:_TESTS_EACH]),
            "private_test_cases": "[]",
        }

    def fresh_python(run: tuple[Path, str]) -> None:
        subprocess.run([*_PYTHON, run[0]], input=run[1], text=True, capture_output=True, check=True)

    def runs_of(row: dict[str, Any]) -> list[tuple[Path, str]]:
        (file := folder / f"answer{row['sample']}.py").write_text(re.sub(r"```\w*", "", row["answer"]))
        return [(file, test["input"]) for test in json.loads(problems[row["name"]]["public_test_cases"])]

    answers = [row | {"sample": number} for number, row in enumerate(answers)]
    if only_quick:
        (empty := folder / "empty.py").touch()
        start = _on_two_workers(fresh_python, [(empty, "")] * 40) / 10
        answers = [row for row in answers if _on_two_workers(fresh_python, runs_of(row)[:4]) < 2 * start]
    runs = [run for row in answers for run in runs_of(row)]
    files = (
        tools.write(folder / "a.ndjson", answers),
        tools.write(folder / "problems.jsonl", problems.values()),
    )
    result = tools.against(partial(_all_pass, *files), partial(_on_two_workers, fresh_python, runs), _ROUNDS)
    print(f"{len(answers)} answers, {len(runs):,} tests on stdin: {result}")


def pytest(folder: Path) -> None:
    """junior's solutions, with a pytest test for each of its checks that calls the function."""
    questions, answers = {}, []
    for name, question in load_suite("junior").questions.items():
        calls = [each for each in question.checks if each.expression.startswith("f.call") and not each.eq_any]
        function = question.signature.name
        tests = f"from solution import {function}\n" + "".join(
            f"def test_{n}():\n    assert {each.expression.replace('f.call', function)} == {each.eq!r}\n"
            for n, each in enumerate(calls)
        )
        questions[name] = {"Task": name, "Tests": {"python": tests}}
        answers += [
            {
                "name": name,
                "language": "python",
                "sample": n,
                "answer": f"{question.solutions['python']}\nSAMPLE = {n}\n",
            }
            for n in range(_SAMPLES_EACH)
        ]

    def fresh_pytest(row: dict[str, Any]) -> None:
        own = Path(mkdtemp(dir=folder))
        (own / "solution.py").write_text(row["answer"])
        (own / "test_solution.py").write_text(questions[row["name"]]["Tests"]["python"])
        command = [*_PYTHON, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--disable-plugin-autoload"]
        subprocess.run(command, cwd=own, capture_output=True, check=True)

    (suite := folder / "suite.yaml").write_text(yaml.safe_dump(questions))
    ours = partial(_all_pass, tools.write(folder / "a.ndjson", answers), suite)
    result = tools.against(ours, partial(_on_two_workers, fresh_pytest, answers), _ROUNDS)
    print(f"{len(answers)} answers under pytest: {result}")


def large(folder: Path) -> None:
    """Most problems take 2 MB of the file, and every twentieth takes 50 MB."""
    dice = random.Random(0)

    def packed(tests: int) -> str:
        inputs = [" ".join(str(dice.randrange(10**9)) for _ in range(320_000)) for _ in range(tests)]
        listed = [{"input": each, "output": str(sum(map(int, each.split())))} for each in inputs]
        return base64.b64encode(zlib.compress(pickle.dumps(json.dumps(listed)))).decode()

    sizes, names = [packed(25), *[packed(1)] * 19], range(470)
    problems = (
        {"question_id": str(n), "question_content": "Add them.", "private_test_cases": sizes[n % 20]}
        for n in names
    )
    suite = tools.write(folder / "large.jsonl", problems)
    rows = (
        {"name": str(n), "language": "python", "answer": "print(sum(map(int, input().split())))"}
        for n in names
    )
    seconds, mib = tools.crossvet(answers := tools.write(folder / "a.ndjson", rows), str(suite))
    assert {row["status"] for row in tools.read(answers.with_suffix(".graded"))} == {"PASS"}
    print(f"{len(names)} problems in {suite.stat().st_size / 1e9:.2f} GB: {seconds:.0f} s, in {mib:.0f} MiB")


def main() -> None:
    parts: dict[str, Callable[[Path], None]] = {
        "stdin": partial(stdin, only_quick=False),
        "stdin-quick": partial(stdin, only_quick=True),
        "pytest": pytest,
        "large": large,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(parts)}")
    for name in parser.parse_args().parts or parts:
        with TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
