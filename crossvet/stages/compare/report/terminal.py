"""Tables for a terminal."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from crossvet.decoding.ledger import Ledger
from crossvet.stages.compare.report.text import printable

if TYPE_CHECKING:
    from crossvet.engine.findings import Finding
    from crossvet.tools.probe import Probed

_STYLES = {
    "approximated": "yellow",
    "differs": "yellow",
    "unsupported": "red",
    "ignored": "red",
    "inert": "dim",
    "refused": "dim",
}
_UNWRAPPED = 1000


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


def as_text(view: RenderableType, *, for_terminal: bool = False) -> str:
    """In a pipe or a file, lines are neither wrapped, padded nor coloured."""
    console = Console() if for_terminal else Console(width=_UNWRAPPED, color_system=None)
    with console.capture() as capture:
        console.print(view)
    return "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())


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
