"""The tables that `params`, `probe`, `audit` and `doctor` show."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text

from crossvet.decoding.ledger import Ledger
from crossvet.engine.findings import Finding
from crossvet.stages.compare.report.terminal import plain, table

if TYPE_CHECKING:
    from crossvet.tools.audit import Audit
    from crossvet.tools.probe import Probed

_STYLES = {
    "approximated": "yellow",
    "differs": "yellow",
    "unsupported": "red",
    "ignored": "red",
    "inert": "dim",
    "refused": "dim",
}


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


def findings_view(findings: Sequence[Finding]) -> RenderableType:
    grid = table(["Part", "State", "Found"])
    grid.columns[0].no_wrap = grid.columns[1].no_wrap = True
    for finding in findings:
        state = plain("lacking", "yellow") if finding.fix else plain("ok", "green")
        grid.add_row(
            plain(finding.subject), state, plain("\n".join(filter(None, (finding.found, finding.fix))))
        )
    return grid


def audit_view(audit: "Audit") -> RenderableType:
    grid, evidence = table(["Run", "Verdict", "Claims"], ["Tokens", "Same top", "Regret", "z"]), []
    for number, run in enumerate(audit.runs, start=1):
        z = "-" if run.z is None else f"{run.z:.1f}"
        cells = run.claims, f"{run.tokens:,}", f"{run.same_top:.1%}", f"{run.regret:.4f}", z
        verdict = plain(run.verdict, _STYLES.get(run.verdict, ""))
        grid.add_row(plain(f"[{number}]"), verdict, *map(plain, cells))
        evidence.append(plain(f"\n[{number}] {run.file} against {run.model}: {run.verdict}\n{run.evidence}"))
    return Group(grid, *evidence)
