"""`crossvet params`."""

from typing import Any

import click

from crossvet.cli.base import comma_list, debug_option, format_option, say, say_json
from crossvet.cli.console import ConsoleObserver, show
from crossvet.cli.model_flags import info_option, set_option


@click.command()
@click.argument("file")
@click.option("--runtime", metavar="A,B", help="[default: every runtime]")
@set_option
@info_option
@format_option
@debug_option
def params(
    file: str, runtime: str | None, overrides: dict[str, object], info: dict[str, Any], output_format: str
) -> None:
    """Show what each runtime does with each key of a params FILE. Loads no model."""
    from crossvet.decoding.ledger import Ledger
    from crossvet.decoding.params_file import load_params
    from crossvet.engine.protocol import Target
    from crossvet.engine.registry import all_runtimes, find_runtime
    from crossvet.stages.compare.report.terminal import ledger_view

    ConsoleObserver()  # it shows the warnings of reading the file
    loaded, target = load_params(file, overrides), Target("", info=info)
    runtimes = [find_runtime(name) for name in comma_list(runtime)] or all_runtimes()
    ledgers = {each.name: Ledger.build(loaded, each.translate(loaded, target)) for each in runtimes}
    if output_format == "json":
        say_json({"ledgers": {name: ledger.to_json() for name, ledger in ledgers.items()}})
        return
    for position, (name, ledger) in enumerate(ledgers.items()):
        if position:
            say("")
        show(ledger_view(name, ledger))
