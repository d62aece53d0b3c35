"""`crossvet probe`."""

from typing import Any

import click

from crossvet.cli.base import comma_list, debug_option, format_option, say_json
from crossvet.cli.console import ConsoleObserver, show
from crossvet.cli.model_flags import model_options, target_of


@click.command()
@model_options
@click.option("--key", "keys", metavar="A,B", help="Only these keys.")
@format_option
@debug_option
def probe(keys: str | None, output_format: str, **flags: Any) -> None:
    """Test what a live runtime really does with each key, and what the key costs."""
    from crossvet.stages.compare.report.terminal import probe_view
    from crossvet.tools.probe import probe

    target = target_of(flags)
    result = probe(target, runtime=flags["runtime"], keys=comma_list(keys), observer=ConsoleObserver())
    if output_format == "json":
        say_json(result.to_json())
    else:
        show(probe_view(result))
