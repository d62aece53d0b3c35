"""GPT-2 on Winogrande, against lm-evaluation-harness. See docs/benchmarks.md for the method."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from crossvet.engine.hub import locate
from crossvet.suites.published import PUBLISHED, obtain

ROOT = Path(__file__).parent.parent
MODEL = "openai-community/gpt2"


def measure(*command: object) -> tuple[float, float, str]:
    """Seconds, peak MiB and the output of a whole process."""
    started = time.monotonic()
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=errors, env=os.environ | {"HF_HUB_OFFLINE": "1"}
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        for file in (output, errors):
            file.seek(0)
        if status:
            sys.exit(errors.read())
        return seconds, usage.ru_maxrss / 1024, output.read()


def ours() -> tuple[float, float, float]:
    with TemporaryDirectory() as folder:
        flags = ["--model", MODEL, "--interview", "winogrande", "--output", folder, "--format", "json"]
        seconds, mib, output = measure(sys.executable, "-m", "crossvet", "run", *flags)
    return seconds, mib, json.loads(output)["runs"][0]["choices"]["winogrande"]["accuracy"]


def theirs(batch_size: int) -> tuple[float, float, float]:
    script, data = ROOT / "benchmarks/choice_lm_eval.py", obtain(PUBLISHED["winogrande"]) / "dev.jsonl"
    python = ROOT / ".venv-lmeval/bin/python"
    seconds, mib, output = measure(python, script, "winogrande", data, "--batch-size", batch_size)
    return seconds, mib, json.loads(output.splitlines()[-1])["acc"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batch_sizes", nargs="*", type=int, default=[16, 32, 64])
    parser.add_argument("--rounds", type=int, default=1, help="the best counts")
    arguments = parser.parse_args()
    locate(MODEL).fetch("model.safetensors")
    runs: dict[str, list[tuple[float, float, float]]] = {}
    for _ in range(arguments.rounds):
        runs.setdefault("crossvet", []).append(ours())
        for size in arguments.batch_sizes:
            runs.setdefault(f"lm-eval, batch {size}", []).append(theirs(size))
    best = {name: min(own) for name, own in runs.items()}
    for name, (seconds, mib, accuracy) in best.items():
        print(f"{name}: {seconds:.1f} s, {mib:.0f} MiB, accuracy {accuracy:.2%}")
    own, rival = best.pop("crossvet"), min(best.values())
    print(f"{rival[0] / own[0]:.2f} times as fast as its best, in {own[1] / rival[1]:.2f} times the memory")


if __name__ == "__main__":
    main()
