"""`crossvet compare`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crossvet.cli.base import debug_option, format_option, say_json, tell
from crossvet.cli.console import ConsoleObserver, render, show
from crossvet.errors import InputError

if TYPE_CHECKING:
    from crossvet.analysis.compare import Comparison


def show_comparison(comparison: "Comparison", output_format: str) -> None:
    from crossvet.report.terminal import comparison_view

    if output_format == "json":
        say_json(comparison.to_json())
    else:
        show(comparison_view(comparison))


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--output", type=Path, metavar="FILE", help="Write here.  [default: stdout]")
@format_option
@debug_option
def compare(files: tuple[str, ...], output: Path | None, output_format: str) -> None:
    """Show the pass counts of graded FILES, or of folders of them, side by side."""
    from crossvet.analysis.compare import compare
    from crossvet.files import write_lines
    from crossvet.report.terminal import comparison_view

    comparison = compare(files, observer=ConsoleObserver())
    if output is None:
        show_comparison(comparison, output_format)
    elif output.exists() and any(output.samefile(run.file) for run in comparison.runs):
        raise InputError(f"{output} is one of the runs, and would be lost. Choose another --output.")
    else:
        if output_format == "json":
            text = json.dumps(comparison.to_json(), indent=2) + "\n"
        else:
            text = render(comparison_view(comparison), for_terminal=False)
        write_lines(output, [text])
        tell(f"Saved the comparison to {output}")
    if errors := sum(run.errors for run in comparison.runs):
        tell(f"Error: {errors} rows are errors, and are left out of the totals. Each row says why.")
        click.get_current_context().exit(1)
