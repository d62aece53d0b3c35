"""How fast this tree answers generated questions, against an earlier commit. See docs/benchmarks.md."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from interview_speed import ROOT, run_way

ENGINES = ("transformers", "ctranslate2")
PARAMS = {"max_new_tokens": 128, "stop_after_code": True}


def install(commit: str, folder: Path) -> Path:
    """A folder that, first on the path, replaces crossvet and its entry points, and nothing else."""
    archive, site = folder / "source.tar", folder / "site"
    subprocess.run(["git", "-C", ROOT, "archive", "--prefix=source/", "-o", archive, commit], check=True)
    options = ["--no-deps", "--no-build-isolation", "--target", site]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, archive], check=True, capture_output=True
    )
    return site


def prepare(count: int, folder: Path) -> Path:
    flags = ["--suite", "generated", "--limit", str(count), "--language", "python"]
    subprocess.run([sys.executable, "-m", "crossvet", "prepare", *flags], cwd=folder, check=True)
    (prompts,) = folder.glob("results/prepare_*")
    return prompts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=ENGINES, help=f"any of: {', '.join(ENGINES)}")
    parser.add_argument("--against", default="00e6356", help="the commit")
    parser.add_argument("--limit", type=int, default=256, help="how many questions")
    parser.add_argument("--params", type=json.loads, default=PARAMS, help="as JSON")
    arguments = parser.parse_args()
    differing = 0
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        trees = ({"PYTHONPATH": str(install(arguments.against, folder))}, {})
        prompts, output = prepare(arguments.limit, folder), folder / "answers.ndjson"
        (one := folder / "one.ndjson").write_text(prompts.read_text().splitlines()[0])
        print("| Runtime | Tokens | Same answers | Seconds then, now | MiB then, now | Times as fast |")
        print("|---|---|---|---|---|---|")
        for engine in arguments.engines:
            figures, answers = [], []
            for tree in trees:
                run_way(engine, {"max_new_tokens": 1}, [one, "", output], tree)  # it may convert the model
                figures.append(run_way(engine, arguments.params, [prompts, "", output], tree))
                answers.append([json.loads(line)["token_ids"] for line in output.read_text().splitlines()])
            (then, now), same = figures, sum(a == b for a, b in zip(*answers, strict=True))
            differing += arguments.limit - same
            print(
                f"| {engine} | {sum(map(len, answers[1])):,} | {same} of {arguments.limit} "
                f"| {then['seconds']:.0f}, {now['seconds']:.0f} | {then['mib']:,.0f}, {now['mib']:,.0f} "
                f"| {then['seconds'] / now['seconds']:.2f} |",
                flush=True,
            )
    if differing:
        sys.exit(f"{differing} answers had other tokens.")


if __name__ == "__main__":
    main()
