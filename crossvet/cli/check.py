"""`crossvet check`."""

from typing import Any

import click

from crossvet.cli.base import debug_option, format_option, say, say_json, suite_set_option
from crossvet.cli.console import ConsoleObserver
from crossvet.cli.evaluate import sandbox_options
from crossvet.errors import counted


@click.command()
@click.argument("suite")
@suite_set_option
@sandbox_options
@format_option
@debug_option
def check(suite: str, output_format: str, **flags: Any) -> None:
    """Test a SUITE: its solutions must earn full marks, and wrong ones must not."""
    from crossvet.tools.check import check

    result = check(suite, observer=ConsoleObserver(), **flags)
    questions = result.questions
    if output_format == "json":
        say_json(result.to_json())
    else:
        for question in questions:
            for problem in question.problems:
                say(f"{question.name}: {problem}")
        mutants, survivors = (
            sum(each.mutants for each in questions),
            sum(len(each.survivors) for each in questions),
        )
        say(
            f"{sum(not each.problems for each in questions)} of {len(questions)} questions are sound. "
            f"Ran {sum(each.solutions for each in questions)} solutions"
            + (f", and the checks caught {mutants - survivors} of {mutants} mutants." if mutants else ".")
        )
        if bare := sum(not each.solutions for each in questions):
            say(f"No Solution for {counted(bare, 'question')}. Add one to show that the checks can pass.")
    if not result.ok:
        click.get_current_context().exit(1)
