"""Every verdict on the plus sets beside EvalPlus's, and the time that each takes. See docs/benchmarks.md."""

from pathlib import Path
from tempfile import TemporaryDirectory

import grading_tools as tools


def canonical(suite: str) -> list[dict[str, str]]:
    tasks = tools.read(tools.SETS[suite])
    return [{"task_id": task["task_id"], "completion": task["canonical_solution"]} for task in tasks]


def main() -> None:
    published = {path.stem: tools.read(path) for path in sorted(tools.DATA.glob("samples/*.jsonl"))}
    files = [
        # The first run on a set fills both tools' caches of expected results.
        *(("humanevalplus", name, rows) for name, rows in published.items()),
        *((suite, "canonical", canonical(suite)) for suite in ("humanevalplus", "mbppplus")),
    ]
    with TemporaryDirectory() as scratch:
        for suite, name, rows in files:
            samples = tools.write(Path(scratch, f"{suite}-{name}.jsonl"), rows)
            (our_seconds, _), (their_seconds, theirs) = (
                tools.crossvet(samples, suite),
                tools.evalplus(samples, suite),
            )
            ours = tools.read(samples.with_suffix(".graded"))
            print(
                f"{suite}, {name}: base {sum(row['base_passed'] for row in ours)}, "
                f"plus {sum(row['passed'] for row in ours)} of {len(ours)}; "
                f"{our_seconds:.1f} s against {their_seconds:.1f} s, "
                f"{their_seconds / our_seconds:.1f} times as fast"
            )
            for row in ours:
                base, plus = (theirs[row["name"]][f"{part}_status"] for part in ("base", "plus"))
                if (row["base_passed"], row["passed"]) != (base == "pass", base == plus == "pass"):
                    print(
                        f"  {row['name']}: {row['cause'] or 'pass'} ({row['checks'][0]['got']}); "
                        f"EvalPlus {base}, {plus}"
                    )


if __name__ == "__main__":
    main()
