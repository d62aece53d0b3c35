"""How fast `evaluate` is with the sandbox on, as ratios within one run. See docs/benchmarks.md."""

import argparse
import itertools
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

import grading_tools as tools
from crossvet.suites.finding import load_suite

_INTERPRETERS = {"python": [sys.executable, "-c"], "javascript": ["node", "-e"]}


def _seconds(samples: Path, suite: str) -> float:
    return tools.crossvet(samples, suite)[0]


def humaneval(folder: Path) -> None:
    rows = [
        {"task_id": task["task_id"], "completion": f"{task['canonical_solution']}\n# sample {sample}\n"}
        for sample in range(5)
        for task in tools.read(tools.SETS["humaneval"])
    ]
    samples = tools.write(folder / "humaneval.jsonl", rows)
    result = tools.against(partial(_seconds, samples, "humaneval"), partial(tools.human_eval, samples))
    print(f"{len(rows)} HumanEval samples: {result}")


def answers(language: str, count: int) -> list[dict[str, Any]]:
    """junior's solutions, each with a comment of its own inside the function."""
    questions = itertools.cycle(load_suite("junior").questions.values())
    comment = "    # " if language == "python" else "  // "
    rows = []
    for number, question in zip(range(count), questions, strict=False):
        code = question.solutions[language].replace("\n", f"\n{comment}{number}\n", 1)
        rows.append(
            {"name": question.name, "language": language, "answer": f"Here:\n```\n{code}```", "source": code}
        )
    return rows


def a_process_for_each_check(rows: list[dict[str, Any]]) -> float:
    """As can-ai-code does it, less its container."""
    questions: Any = load_suite("junior").questions
    commands = []
    for row in rows:
        question = questions[row["name"]]
        for check in question.checks:
            call = check.expression.replace("sorted", "").replace("f.call", question.signature.name)
            show = (
                "import json; print(json.dumps({}))"
                if row["language"] == "python"
                else "console.log(JSON.stringify({}))"
            )
            commands.append([*_INTERPRETERS[row["language"]], f"{row['source']}\n{show.format(call)}"])
    started = time.perf_counter()
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(lambda command: subprocess.run(command, capture_output=True, check=True), commands))
    return time.perf_counter() - started


def interview(folder: Path) -> None:
    for language, count in (("python", 600), ("javascript", 240)):
        rows = answers(language, count)
        samples = tools.write(folder / f"{language}.jsonl", rows)
        result = tools.against(partial(_seconds, samples, "junior"), partial(a_process_for_each_check, rows))
        print(f"{count} {language} answers: {result}")


def scale(folder: Path, rows: int) -> None:
    """The small file is graded before and after the large, since one short run may catch a fast minute."""
    tenth = rows // 10
    runs = [
        tools.crossvet(tools.write(folder / "scale.jsonl", answers("python", count)), "junior")
        for count in (tenth, tenth, rows, tenth, tenth)
    ]
    large, mib = runs.pop(2)
    small = [seconds for seconds, _ in runs]
    print(
        f"{rows:,} answers: {large:.0f} s, {large / mean(small):.1f} times as long as a tenth "
        f"({large / max(small):.1f} to {large / min(small):.1f}), in {mib:.0f} MiB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="any of: humaneval, interview, scale")
    parser.add_argument("--rows", type=int, default=100_000, help="for scale")
    arguments = parser.parse_args()
    parts = {
        "humaneval": humaneval,
        "interview": interview,
        "scale": lambda folder: scale(folder, arguments.rows),
    }
    with TemporaryDirectory() as scratch:
        for name in arguments.parts or parts:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
