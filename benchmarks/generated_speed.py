"""How long it takes to make generated questions. See docs/generated.md."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

QUESTIONS = 10_000


def seconds(*arguments: str) -> float:
    started = time.monotonic()
    subprocess.run([sys.executable, "-m", "crossvet", *arguments], check=True, capture_output=True)
    return time.monotonic() - started


def main() -> None:
    with TemporaryDirectory() as folder:
        start_up = seconds("generate", "--limit", "1", "--output", str(Path(folder, "one.yaml")))
        for highest in (5, 10):
            flags = [
                "--limit",
                str(QUESTIONS),
                "--suite-set",
                f"levels={json.dumps([*range(1, highest + 1)])}",
            ]
            for command in (["generate"], ["prepare", "--suite", "generated"]):
                took = seconds(*command, *flags, "--output", str(Path(folder, command[0])))
                print(
                    f"{command[0]}, levels 1 to {highest}: {QUESTIONS:,} questions in {took:.1f} s, "
                    f"{took / start_up:.0f} times as long as one"
                )


if __name__ == "__main__":
    main()
