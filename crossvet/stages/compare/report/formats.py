"""A comparison in each of its formats."""

import json

from crossvet.errors import InputError, suggest
from crossvet.stages.compare.compare import Comparison
from crossvet.stages.compare.report.markdown import markdown
from crossvet.stages.compare.report.page import page
from crossvet.stages.compare.report.spreadsheet import spreadsheet
from crossvet.stages.compare.report.terminal import as_text
from crossvet.stages.compare.report.terminal_results import comparison_view


def render(comparison: Comparison, format: str = "table") -> str:
    """The text of a comparison as `table`, `json`, `markdown`, `csv` or `html`."""
    writers = {"table": _table, "json": _json, "markdown": markdown, "csv": spreadsheet, "html": page}
    if format not in writers:
        raise InputError(f"Unknown format '{format}'. {suggest(format, writers)}")
    return writers[format](comparison)


def _table(comparison: Comparison) -> str:
    return as_text(comparison_view(comparison))


def _json(comparison: Comparison) -> str:
    return json.dumps(comparison.to_json(), indent=2) + "\n"
