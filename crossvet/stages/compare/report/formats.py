"""A comparison in each of its formats. JSON and Markdown are written here."""

import json
import re
from collections.abc import Iterable
from itertools import islice

from crossvet.errors import InputError, printable, suggest
from crossvet.files import FileKind
from crossvet.stages.compare.compare import Comparison
from crossvet.stages.compare.report.page import page
from crossvet.stages.compare.report.sections import Section, sections, shared_facts
from crossvet.stages.compare.report.spreadsheet import spreadsheet
from crossvet.stages.compare.report.terminal_results import comparison_text

# An underscore inside a word is no emphasis. `www.` and `://` would become links.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_REPORT_START = re.compile(
    r"""(?:.*\n){0,3} \|?[ ]*Run[ ].*[ ]Score[ ].*95%
    | \{\s* "title":.*\s* "baseline":.*\s* "runs":
    | file,label,model,
    | <!doctype[ ]html>\n(?:.*\n){4} <meta.*content="default-src[ ]'none';[ ]img-src
    """,
    re.VERBOSE,
)


def _is_report(lines: Iterable[str]) -> bool:
    """In any of the formats. The warnings are passed over, since there may be any number."""
    start = islice((line for line in lines if not line.startswith(("> **Warning", "Warning"))), 10)
    return bool(_REPORT_START.match("".join(line[:1000].rstrip("\n") + "\n" for line in start)))


REPORT = FileKind("a report", _is_report)


def render(comparison: Comparison, format: str = "table") -> str:
    """The text of a comparison as `table`, `json`, `markdown`, `csv` or `html`."""
    writers = {
        "table": comparison_text,
        "json": _json,
        "markdown": markdown,
        "csv": spreadsheet,
        "html": page,
    }
    if format not in writers:
        raise InputError(f"Unknown format '{format}'. {suggest(format, writers)}")
    return writers[format](comparison)


def _json(comparison: Comparison) -> str:
    return json.dumps(comparison.to_json(), indent=2) + "\n"


def markdown(comparison: Comparison) -> str:
    blocks = [f"# {_text(comparison.title)}" if comparison.title else "", _text(shared_facts(comparison))]
    blocks += [f"> **Warning:** {_text(warning)}" for warning in comparison.warnings]
    for section in sections(comparison):
        blocks += [f"## {section.title}" if section.title else "", _markdown_table(section), section.note]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _text(value: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(value).split()))


def _markdown_table(section: Section) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = line("---:" if column in section.numeric else "---" for column in range(len(section.headings)))
    heading, *rows = (line(map(_text, row)) for row in (section.headings, *section.rows))
    return "\n".join([heading, rule, *rows])
