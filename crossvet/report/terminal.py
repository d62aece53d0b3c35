"""Tables for a terminal."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from crossvet.decoding.ledger import Ledger
from crossvet.records.rows import LANGUAGE_TITLES
from crossvet.records.scores import Score
from crossvet.report.text import printable

if TYPE_CHECKING:
    from crossvet.analysis.compare import Comparison, RunSummary
    from crossvet.analysis.probe import Probed
    from crossvet.engine.findings import Finding

_STYLES = {
    "approximated": "yellow",
    "differs": "yellow",
    "unsupported": "red",
    "ignored": "red",
    "inert": "dim",
    "refused": "dim",
}
_LABELS = ("model", "runtime", "dtype", "params", "template", "suite")


def plain(value: object, style: str = "") -> Text:
    """rich would read a bare string's square brackets as markup."""
    return Text(printable(value), style)


def table(headings: Iterable[str], numeric: Iterable[str] = ()) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        grid.add_column(plain(heading), overflow="fold")
    for heading in numeric:
        grid.add_column(plain(heading), justify="right", no_wrap=True)
    return grid


def comparison_view(comparison: "Comparison") -> RenderableType:
    """What all the runs share stands once, above the table."""
    runs = comparison.runs
    differing = [label for label in _LABELS if len({getattr(run, label) for run in runs}) > 1] or ["runtime"]
    shared = [
        f"{label} {value}"
        for label in _LABELS
        if label not in differing and (value := getattr(runs[0], label))
    ]
    names = [[getattr(run, label) or "-" for label in differing] for run in runs]
    if len(set(map(tuple, names))) < len(runs):
        differing.append("file")
        names = [[*name, file] for name, file in zip(names, _short_names(runs), strict=True)]

    languages = list(dict.fromkeys(language for run in runs for language in run.languages))
    order = [*LANGUAGE_TITLES, *languages]
    languages.sort(key=order.index)
    grid = table(
        map(str.capitalize, differing),
        [*(LANGUAGE_TITLES.get(language, language) for language in languages), "Total", "Score", "Errors"],
    )
    for run, name in zip(runs, names, strict=True):
        share = f"{run.score.passed / run.score.total:.1%}" if run.score.total else "-"
        counts = [_count(run.languages.get(language)) for language in languages]
        grid.add_row(*map(plain, [*name, *counts, _count(run.score), share, run.errors]))
    return Group(*([plain(", ".join(shared)), Text()] if shared else []), grid)


def _count(score: Score | None) -> str:
    return f"{score.passed}/{score.total}" if score else "-"


def _short_names(runs: Sequence["RunSummary"]) -> list[str]:
    """File names less the fields that all of them have."""
    fields = [run.file.stem.split("_") for run in runs]
    common = set.intersection(*map(set, fields))
    short = ["_".join(field for field in name if field not in common) for name in fields]
    return short if all(short) and len(set(short)) == len(runs) else [str(run.file) for run in runs]


def ledger_view(runtime: str, ledger: Ledger) -> RenderableType:
    grid = table(["Key", "Value", "Status", "Sent to the engine, and notes"])
    grid.columns[0].no_wrap = grid.columns[2].no_wrap = True
    for key, entry in ledger.entries.items():
        sent = " ".join(f"{name}={json.dumps(value)}" for name, value in entry.sent.items())
        grid.add_row(
            plain(key),
            plain(json.dumps(entry.value)),
            plain(entry.status, _STYLES.get(entry.status, "green")),
            plain("\n".join(filter(None, (sent, entry.note)))),
        )
    return Group(plain(runtime, "bold"), grid)


def probe_view(probed: "Probed") -> RenderableType:
    grid = table(["Key", "Verdict", "Evidence"], ["Tokens/s", "Cost"])
    grid.columns[0].no_wrap = grid.columns[1].no_wrap = True
    for key, report in probed.keys.items():
        figures = (
            plain("" if figure is None else f"{figure:.0f}")
            for figure in (report.tokens_per_second, report.cost)
        )
        grid.add_row(
            plain(key),
            plain(report.verdict, _STYLES.get(report.verdict, "green")),
            plain(report.evidence),
            *figures,
        )
    for key, reason in probed.untested.items():
        grid.add_row(plain(key), plain("untested", "dim"), plain(reason))
    return Group(grid, Text(), plain("Cost is the tokens a second lost to the key. Small figures are noise."))


def findings_view(findings: Sequence["Finding"]) -> RenderableType:
    grid = table(["Part", "State", "Found"])
    grid.columns[0].no_wrap = grid.columns[1].no_wrap = True
    for finding in findings:
        state = plain("lacking", "yellow") if finding.fix else plain("ok", "green")
        grid.add_row(
            plain(finding.subject), state, plain("\n".join(filter(None, (finding.found, finding.fix))))
        )
    return grid
