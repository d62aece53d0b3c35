"""`compare`, `diff` and `fidelity` on a terminal."""

import json
import math
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from crossvet.errors import counted
from crossvet.predictions.fidelity import Fidelity
from crossvet.predictions.replay import Replay
from crossvet.stages.compare.compare import Comparison
from crossvet.stages.compare.diff.changes import Change
from crossvet.stages.compare.diff.diff import Diff
from crossvet.stages.compare.report import fidelity as fidelity_report
from crossvet.stages.compare.report import figures
from crossvet.stages.compare.report.layout import Section
from crossvet.stages.compare.report.sections import sections, shared_facts
from crossvet.stages.compare.report.terminal import as_text, command_line, plain, table

_STYLES = {"better": "bold green", "worse": "bold red"}
_CAUSES = {
    "error": "an error in one run",
    "missing": "in one run only",
    "prompt": "another prompt",
    "token_ids": "other token ids",
    "stop": "cut by a stop",
    "length": "cut by the limit",
    "sampling": "sampling",
    "diverged": "they part",
    "text": "same tokens, other text",
    "grading": "same text, other grade",
    "near_tie": "a near-tie",
    "likelihoods": "more than rounding",
}


def comparison_view(comparison: Comparison, width: int = 160) -> RenderableType:
    lines = [plain(comparison.title or "", "bold"), plain(shared_facts(comparison))]
    conclusions = (plain(sentence, "bold") for sentence in comparison.conclusions)
    return _spaced([*filter(None, lines), *map(_section_view, sections(comparison, width)), *conclusions])


def comparison_text(comparison: Comparison) -> str:
    return as_text(comparison_view(comparison))


def fidelity_view(fidelity: Fidelity, width: float = math.inf) -> RenderableType:
    heading = Group(plain(fidelity_report.title(fidelity), "bold"), plain(fidelity_report.facts(fidelity)))
    return _spaced([heading, *map(_section_view, fidelity_report.sections(fidelity, width))])


def _spaced(parts: list[RenderableType]) -> RenderableType:
    return Group(*[each for part in parts for each in (Text(), part)][1:])


def _section_view(section: Section) -> RenderableType:
    grid = table(section.headings)
    for column in section.numeric:
        grid.columns[column].justify, grid.columns[column].no_wrap = "right", True
    for row in section.rows:
        grid.add_row(*map(plain, row[:-1]), plain(row[-1], _STYLES.get(row[-1], "")))
    title, note = plain(section.title, "bold"), plain(section.note, "dim")
    commands = (each for lead, line in section.commands for each in (Text(), plain(lead), command_line(line)))
    return Group(*([title] if title else []), grid, *([note] if note else []), *commands)


def diff_view(diff: Diff) -> RenderableType:
    parts: list[RenderableType] = [plain(f"a: {diff.a}\nb: {diff.b}")]
    rows = [[each.key, _value(each.a), _value(each.b), each.note] for each in diff.settings]
    settings = Section("Settings that differ", ["Key", "a", "b", "Note"], range(0), rows)
    parts.append(_section_view(settings) if rows else plain("No recorded setting differs."))
    title = f"{counted(len(diff.answers), 'answer')} changed, and {diff.unchanged} did not"
    rows = [
        [
            _question(change),
            _points(change),
            _where(change),
            "\n".join(_evidence(change, diff.replays.get(number))),
        ]
        for number, change in enumerate(diff.answers)
    ]
    if rows:
        evidence = "Log-probabilities there" if diff.replays else "From there on"
        are_scored = all(any(row and row.loglikelihoods for row in (each.a, each.b)) for each in diff.answers)
        headings = ["Question", "Points", "Cause", "Likeliest choice" if are_scored else evidence]
        parts.append(_section_view(Section(title, headings, range(1, 2), rows)))
    if diff.loglikelihood_gap is not None:
        parts.append(
            plain(f"The log-likelihoods of one choice differ by at most {diff.loglikelihood_gap:.2g}.")
        )
    return _spaced([*parts, plain(diff.conclusion, "bold")])


def _value(value: object) -> str:
    return (
        "-" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )


def _question(change: Change) -> str:
    return f"{change.name}, {change.language}" + (f", sample {change.sample}" if change.sample else "")


def _points(change: Change) -> str:
    a, b = ("-" if points is None else figures.number(points) for points in change.points)
    return a if a == b else f"{a} to {b}"


def _where(change: Change) -> str:
    at = "" if change.position is None or change.cause == "prompt" else f" at {change.unit} {change.position}"
    return _CAUSES[change.cause] + at


def _evidence(change: Change, replay: Replay | None) -> Iterator[str]:
    if replay is None:
        if any(change.excerpts):
            yield from (f"{side}: {text!r}" for side, text in zip("ab", change.excerpts, strict=True))
        return
    yield f"a: {replay.a.text!r} {replay.a.logprob:.3f}, b: {replay.b.text!r} {replay.b.logprob:.3f}"
    finding = replay.finding
    yield {
        "numerical": "a near-tie",
        "setting": f"{finding.key} decides it",
        "ignored": f"{finding.side} ignored {finding.key}",
        "engine": f"{finding.side}'s token should have lost by {finding.margin:.3g}",
        "sampling": "both could be drawn",
        "beams": "a beam may take either",
    }[finding.verdict]
