"""Runs crossvet and the graders that it is compared with, as whole processes on two workers."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from crossvet.files import read_lines

DATA = Path(os.environ["CROSSVET_DATA"]).resolve()
THEIR_PYTHON = Path(__file__).parent.parent / ".venv-evalplus/bin/python"
SETS = {
    "humaneval": DATA / "humaneval/HumanEval.jsonl.gz",
    "humanevalplus": DATA / "humanevalplus/HumanEvalPlus.jsonl.gz",
    "mbppplus": DATA / "mbppplus/MbppPlus.jsonl.gz",
}
_HUMAN_EVAL = """
import sys
from human_eval.evaluation import evaluate_functional_correctness as evaluate
evaluate(sys.argv[1], [1], 2, 3.0, sys.argv[2])
"""
_CROSSVET = """
import atexit, resource, sys
from crossvet.launch import main
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024))
main()
"""


def read(path: Path) -> list[Any]:
    return [json.loads(line) for line in read_lines(path) if line.strip()]


def write(path: Path, rows: Iterable[object]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def timed(*command: object, **environment: str) -> tuple[float, str]:
    started = time.perf_counter()
    result = subprocess.run(
        list(map(str, command)), env=os.environ | environment, capture_output=True, text=True
    )
    if result.returncode:
        sys.exit(result.stderr[-2000:])
    return time.perf_counter() - started, result.stdout


def against(ours: Callable[[], float], theirs: Callable[[], float], count: int = 5) -> str:
    """The two take turns, so that a slow minute on the machine falls on both."""
    rounds = sorted(((ours(), theirs()) for _ in range(count)), key=lambda times: times[1] / times[0])
    low, middle, high = (rounds[index][1] / rounds[index][0] for index in (0, count // 2, -1))
    seconds = "{:.1f} s against {:.1f} s".format(*rounds[count // 2])
    return f"{seconds}, {middle:.1f} times as fast ({low:.1f} to {high:.1f})"


def crossvet(samples: Path, suite: str) -> tuple[float, float]:
    """The seconds, and the main process's peak MiB. The grades go beside the samples."""
    flags = ["--input", samples, "--interview", suite, "--output", samples.with_suffix(".graded")]
    seconds, printed = timed(sys.executable, "-c", _CROSSVET, "evaluate", *flags, "--parallel", 2, "--rerun")
    return seconds, float(printed.split()[-1])


def human_eval(samples: Path) -> float:
    return timed(THEIR_PYTHON, "-c", _HUMAN_EVAL, samples, SETS["humaneval"])[0]


def evalplus(samples: Path, suite: str) -> tuple[float, dict[str, Any]]:
    """The seconds, and each task's first result. It is given the data, so it downloads nothing."""
    results = samples.with_name(f"{samples.stem}_eval_results.json")
    results.unlink(missing_ok=True)
    flags = ["--dataset", suite.removesuffix("plus"), "--samples", samples, "--parallel", 2]
    paths = {
        "HUMANEVAL_OVERRIDE_PATH": str(SETS["humanevalplus"]),
        "MBPP_OVERRIDE_PATH": str(SETS["mbppplus"]),
    }
    seconds, _ = timed(THEIR_PYTHON, "-m", "evalplus.evaluate", *flags, **paths, HF_HUB_OFFLINE="1")
    return seconds, {task: each[0] for task, each in json.loads(results.read_text())["eval"].items()}
