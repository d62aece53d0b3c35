"""How fast `interview` is, as ratios within one run. See docs/benchmarks.md for the method."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import crossvet
from crossvet.records.ndjson import read_rows
from crossvet.records.rows import GradedRow

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests/support"))
from helpers import REAL_MODEL, VLLM_ENVIRONMENT  # noqa: E402

ENGINES = ("transformers", "ctranslate2", "vllm", "llamacpp")
STOP, PENALTY = {"stop_after_code": True}, {"repetition_penalty": 1.176}
# Each way is an engine and the params for crossvet, or None to call the engine directly.
WAYS: dict[str, tuple[str, dict[str, object] | None]] = {
    "one at a time": ("one at a time", None),
    **{
        name: (engine, keys)
        for engine in ENGINES
        for name, keys in ((f"{engine} directly", None), (engine, {}))
    },
    "ctranslate2 stop_after_code": ("ctranslate2", STOP),
    "transformers stop_after_code": ("transformers", STOP),
    "ctranslate2 penalty": ("ctranslate2", PENALTY),
}


def run_way(
    engine: str, keys: object, files: list[Path | str], variables: dict[str, str]
) -> dict[str, float]:
    python = ROOT / ".venv-vllm/bin/python" if engine == "vllm" else sys.executable
    result = subprocess.run(
        [python, Path(__file__).with_name("interview_ways.py"), engine, json.dumps(keys), *files],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        sys.exit(result.stderr)
    return json.loads(next(line for line in result.stdout.splitlines() if '"mib"' in line))


def measure(name: str, prompts: Path, folder: Path) -> dict[str, float]:
    engine, keys = WAYS[name]
    files = [prompts, folder / "model.gguf", folder / f"{name}.ndjson"]
    figures = run_way(engine, keys, files, VLLM_ENVIRONMENT if engine == "vllm" else {})
    print(f"{name}: {figures['seconds']:.1f} s, {figures['mib']:.0f} MiB", file=sys.stderr)
    return figures


def graded(folder: Path, name: str) -> list[GradedRow]:
    return list(read_rows(crossvet.evaluate(folder / f"{name}.ndjson").path, GradedRow))


def report(best: dict[str, dict[str, float]], folder: Path) -> None:
    print("| Way | Seconds | MiB | Tokens | Times as fast as one at a time | Time, memory against direct |")
    print("|---|---|---|---|---|---|")
    for name, figures in best.items():
        seconds, direct, baseline = (
            figures["seconds"],
            best.get(f"{name} directly"),
            best.get("one at a time"),
        )
        tokens = (
            "" if WAYS[name][1] is None else sum(row.completion_tokens or 0 for row in graded(folder, name))
        )
        faster = f"{baseline['seconds'] / seconds:.1f}" if baseline else ""
        cost = f"{seconds / direct['seconds']:.2f}, {figures['mib'] / direct['mib']:.2f}" if direct else ""
        print(f"| {name} | {seconds:.1f} | {figures['mib']:.0f} | {tokens} | {faster} | {cost} |")
    if {"ctranslate2", "ctranslate2 stop_after_code"} <= best.keys():
        pairs = list(
            zip(graded(folder, "ctranslate2"), graded(folder, "ctranslate2 stop_after_code"), strict=True)
        )
        print(
            f"\nstop_after_code changed {sum(a.passed != b.passed for a, b in pairs)} of {len(pairs)} grades."
        )
    if len(answered := [engine for engine in ENGINES if engine in best]) > 1:
        rows = list(zip(*(graded(folder, engine) for engine in answered), strict=True))
        same = sum(all(row.token_ids == each[0].token_ids for row in each) for each in rows)
        print(f"{same} of {len(rows)} answers had the same tokens on {', '.join(answered)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", nargs="*", help=f"any of: {', '.join(WAYS)}")
    parser.add_argument("--rounds", type=int, default=1, help="the best counts; the slow baseline runs once")
    arguments = parser.parse_args()
    names = arguments.ways or list(WAYS)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        prompts = crossvet.prepare("junior-v2", "chat", folder=folder).path
        if any("llamacpp" in name for name in names):
            from gguf_writer import write_gguf

            write_gguf(REAL_MODEL, folder / "model.gguf")
        best: dict[str, dict[str, float]] = {}
        for round_number in range(arguments.rounds):
            for name in names:
                if not (round_number and name == "one at a time"):
                    figures = measure(name, prompts, folder)
                    best[name] = min(figures, best.get(name, figures), key=lambda each: each["seconds"])
        report(best, folder)


if __name__ == "__main__":
    main()
