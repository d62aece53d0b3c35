"""`crossvet evaluate`."""

import glob
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from crossvet.cli.base import (
    comma_list,
    debug_option,
    file_or_folder,
    format_option,
    options,
    say,
    say_json,
    tell,
)
from crossvet.cli.console import ConsoleObserver
from crossvet.cli.interview import tell_errors
from crossvet.errors import InputError

if TYPE_CHECKING:
    from crossvet.grading.evaluate import Evaluated

grading_options = options(
    click.option(
        "--parallel", type=click.IntRange(min=1), metavar="N", help="Workers.  [default: all cores]"
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(min=0, min_open=True),
        default=5.0,
        metavar="SECONDS",
        help="CPU time for each check.",
    ),
    click.option("--rerun", is_flag=True, help="Grade again, even if the output already holds these grades."),
)


def _score_lines(result: "Evaluated") -> Iterator[str]:
    from crossvet.records.rows import LANGUAGE_TITLES

    for language, title in LANGUAGE_TITLES.items():
        if score := result.languages.get(language):
            yield f"{title} Passed {score.passed} of {score.total}"
    if result.errors:
        yield f"Errors, left out of the totals: {sum(result.errors.values())}"


@click.command()
@click.option("--input", "inputs", metavar="A,B", help="Files of answers.")
@click.option("--glob", "pattern", metavar="PATTERN", help="Every file that matches. Put it in quotes.")
@click.option("--interview", metavar="A,B", help="Suites.  [default: from the rows, then the file's name]")
@click.option("--test", metavar="NAME", help="Only this question.")
@grading_options
@click.option("--output", metavar="FILE", help="A folder, for several files.  [default: beside the input]")
@format_option
@debug_option
def evaluate(
    inputs: str | None,
    pattern: str | None,
    interview: str | None,
    output: str | None,
    output_format: str,
    **flags: Any,
) -> None:
    """Run the answers' code in the sandbox, and count the checks that pass."""
    from crossvet.grading.evaluate import evaluate

    matched = sorted(glob.glob(pattern, recursive=True)) if pattern else []  # noqa: PTH207 (may be absolute)
    matched = [path for path in matched if not path.endswith(".partial")]
    if pattern and not matched:
        raise InputError(f"No finished file matches {pattern}. Check the pattern.")
    sources = list(dict.fromkeys(comma_list(inputs) + matched))
    if not sources:
        raise click.UsageError("Name the answers with --input FILE or --glob PATTERN.")

    observer, results = ConsoleObserver(), []
    file, folder = file_or_folder(output, len(sources))
    for source in sources:
        result = evaluate(
            source, interview=comma_list(interview), output=file, folder=folder, observer=observer, **flags
        )
        results.append(result)
        if output_format != "json":
            say("\n".join([*([source] if len(sources) > 1 else []), *_score_lines(result)]))
        tell_errors(result.errors)
        tell(f"Saved the grades to {result.path}")
    if output_format == "json":
        say_json({"files": [result.to_json() for result in results]})
    if any(result.errors for result in results):
        click.get_current_context().exit(1)
