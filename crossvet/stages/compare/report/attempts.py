"""The table of scores after each attempt."""

from collections.abc import Callable, Sequence

from crossvet.stages.compare.report import figures
from crossvet.stages.compare.report.layout import Section
from crossvet.stages.compare.runs import RunSummary

_SHOWN = {
    "first_failure": "the error, or the first failing test with its expected value",
    "public_tests": "the first failing public test, or only that a hidden one failed",
}


def table(runs: Sequence[RunSummary], name: Callable[[RunSummary], str]) -> Section:
    runs = [run for run in runs if run.by_attempt]
    most = max((len(run.by_attempt) for run in runs), default=0)
    rows = [
        [
            name(run),
            *(figures.count_and_percent(each.score) for each in run.by_attempt),
            *["-"] * (most - len(run.by_attempt)),
        ]
        for run in runs
        if most > 1
    ]
    kinds = sorted({kind for run in runs for each in run.by_attempt for kind in each.shown})
    shown = ", or, where there are hidden tests, ".join(_SHOWN.get(kind, "feedback") for kind in kinds)
    note = (
        f"After a failure the model was shown {shown}. That makes later attempts easier than the first. "
        "The other tables are for each run's last attempt."
    )
    if any(len({each.score.total for each in run.by_attempt}) > 1 for run in runs):
        note += " Some later attempts were errors and are left out, which flatters those attempts' scores."
    headings = ["Run", *(f"Attempt {number}" for number in range(1, most + 1))]
    return Section("Score after each attempt", headings, range(1, len(headings)), rows, note)
