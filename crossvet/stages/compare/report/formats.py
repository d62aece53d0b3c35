"""A comparison, or fidelity, in each of its formats. JSON and Markdown are written here."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from textwrap import indent
from typing import Any

from crossvet.errors import InputError, printable, suggest
from crossvet.files import FileKind
from crossvet.predictions.fidelity import Fidelity
from crossvet.stages.compare.compare import Comparison
from crossvet.stages.compare.report import fidelity as fidelity_report
from crossvet.stages.compare.report.layout import Section
from crossvet.stages.compare.report.page import page
from crossvet.stages.compare.report.sections import sections, shared_facts
from crossvet.stages.compare.report.spreadsheet import spreadsheet
from crossvet.stages.compare.report.terminal import as_text
from crossvet.stages.compare.report.terminal_results import comparison_text, fidelity_view

# An underscore inside a word is no emphasis. `www.` and `://` would become links.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_REPORT_START = re.compile(
    r"""(?:.*\n){0,3} \|?[ ]*Run[ ].*[ ]Score[ ].*95%
    | \{\s* "title":.*\s* "baseline":.*\s* "runs":
    | file,label,model,
    | (?:\#[ ])?Fidelity[ ]to[ ].*\n [\d,]+[ ]tokens[ ]in[ ]
    | \{\s* "reference":.*\s* "reference_runtime":
    | <!doctype[ ]html>\n(?:.*\n){4} <meta.*content="default-src[ ]'none';[ ]img-src
    """,
    re.VERBOSE,
)


def _is_report(lines: Iterable[str]) -> bool:
    """In any of the formats. The warnings are passed over, since there may be any number."""
    start = islice((line for line in lines if not line.startswith(("> **Warning", "Warning"))), 10)
    return bool(_REPORT_START.match("".join(line[:1000].rstrip("\n") + "\n" for line in start)))


REPORT = FileKind("a report", _is_report)


def render(comparison: Comparison | Fidelity, format: str = "table") -> str:
    """The text of a comparison as `table`, `json`, `markdown`, `csv` or `html`. Fidelity has no `csv`."""
    writers = _WRITERS[Fidelity if isinstance(comparison, Fidelity) else Comparison]
    if format not in writers:
        raise InputError(f"Unknown format '{format}'. {suggest(format, writers)}")
    return writers[format](comparison)


def _json(result: Comparison | Fidelity) -> str:
    return json.dumps(result.to_json(), indent=2) + "\n"


def markdown(comparison: Comparison) -> str:
    tables = _markdown(comparison.title, shared_facts(comparison), comparison.warnings, sections(comparison))
    return tables + "".join(f"\n**{_text(sentence)}**\n" for sentence in comparison.conclusions)


def _fidelity_markdown(fidelity: Fidelity) -> str:
    warnings = [
        *fidelity.warnings,
        *(f"{name} was not measured: {error}" for name, error in fidelity.failed.items()),
    ]
    title, facts = fidelity_report.title(fidelity), fidelity_report.facts(fidelity)
    return _markdown(title, facts, warnings, fidelity_report.sections(fidelity))


_WRITERS: Mapping[type, Mapping[str, Callable[[Any], str]]] = {
    Comparison: {
        "table": comparison_text,
        "json": _json,
        "markdown": markdown,
        "csv": spreadsheet,
        "html": page,
    },
    Fidelity: {
        "table": lambda fidelity: as_text(fidelity_view(fidelity)),
        "json": _json,
        "markdown": _fidelity_markdown,
        "html": fidelity_report.page,
    },
}


def _markdown(title: str | None, facts: str, warnings: Iterable[str], sections: Iterable[Section]) -> str:
    blocks = [f"# {_text(title)}" if title else "", _text(facts)]
    blocks += [f"> **Warning:** {_text(warning)}" for warning in warnings]
    for section in sections:
        blocks += [
            f"## {_text(section.title)}" if section.title else "",
            _markdown_table(section),
            section.note,
            *(f"{_text(lead)}\n\n{indent(printable(line), '    ')}" for lead, line in section.commands),
        ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _text(value: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(value).split()))


def _markdown_table(section: Section) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = line("---:" if column in section.numeric else "---" for column in range(len(section.headings)))
    heading, *rows = (line(map(_text, row)) for row in (section.headings, *section.rows))
    return "\n".join([heading, rule, *rows])
