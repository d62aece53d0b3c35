"""`crossvet doctor`."""

import click

from crossvet.cli.base import debug_option, format_option, say_json
from crossvet.cli.console import quieten_libraries, show


@click.command()
@format_option
@debug_option
def doctor(output_format: str) -> None:
    """List this machine's engines, devices and sandbox, with a fix for each lack."""
    from crossvet.stages.compare.report.terminal import findings_view
    from crossvet.tools.doctor import examine

    quieten_libraries()
    findings = list(examine())
    if output_format == "json":
        say_json({"findings": [vars(finding) for finding in findings]})
    else:
        show(findings_view(findings))
