"""`crossvet interview`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from crossvet.cli.base import comma_list, debug_option, file_or_folder, format_option, say, say_json, tell
from crossvet.cli.console import ConsoleObserver
from crossvet.cli.model_flags import interview_options, matrix_of
from crossvet.cli.prepare import PrepareFlags, expanded_line, prepare_options

if TYPE_CHECKING:
    from crossvet.interviewing.interviewer import Interviewed
    from crossvet.matrix.local import Failed

_ERRORS_SHOWN = 5


def prompt_files(flags: dict[str, Any], folder: Path | None, announce: bool = True) -> list[str]:
    """The files of `--input`, or else those that `prepare`'s flags make."""
    asked = PrepareFlags.take(flags)
    if flags["inputs"] is not None:
        if given := [name for name, value in vars(asked).items() if value is not None]:
            raise click.UsageError(
                f"--{given[0]} makes prompts, but --input already has them. Give one of them."
            )
        return comma_list(flags["inputs"])
    files = asked.prepare(None, folder)
    for file in files if announce else ():
        tell(expanded_line(file))
    return [str(file.path) for file in files]


def tell_errors(errors: Mapping[str, int]) -> None:
    for message, count in Counter(errors).most_common(_ERRORS_SHOWN):
        tell(f"Error in {count} {'row' if count == 1 else 'rows'}: {message}")


def saved_line(result: "Interviewed") -> str:
    errors = f" ({len(result.errors)} are errors)" if result.errors else ""
    return f"Saved {result.answers} answers{errors} to {result.path}"


class Outcomes:
    """Passes on the interviews that ended, and reports the others as they come."""

    def __init__(self) -> None:
        self.incomplete = False

    def finished(self, results: Iterable["Interviewed | Failed"]) -> Iterable["Interviewed"]:
        from crossvet.matrix.local import Failed

        for result in results:
            if isinstance(result, Failed):
                self.incomplete = True
                tell(f"Error: {result.model} on {result.runtime}: {result.error}")
            else:
                self.incomplete |= bool(result.errors)
                yield result


@click.command()
@interview_options
@prepare_options
@click.option("--output", metavar="FILE", help="A folder, for several files.  [default: beside the input]")
@format_option
@debug_option
def interview(output: str | None, output_format: str, **flags: Any) -> None:
    """Put prompts to a model, and save each answer as it comes.

    Give --input, or the flags of `prepare`. After an interruption, the same command goes on.
    """
    from crossvet.matrix.local import interview_all

    observer = ConsoleObserver(stream=flags["stream"], stdout_is_json=output_format == "json")
    outcomes, files = Outcomes(), []
    with TemporaryDirectory() as scratch:
        # With --output, nothing else is written.
        matrix = matrix_of(flags, prompt_files(flags, Path(scratch) if output else None, announce=not output))
        file, folder = file_or_folder(output, matrix.size)
        for result in outcomes.finished(interview_all(matrix, observer, output=file, folder=folder)):
            files.append(
                {"output": str(result.path), "answers": result.answers, "errors": len(result.errors)}
            )
            tell_errors(Counter(result.errors))
            if output_format != "json":
                say(saved_line(result))
    if output_format == "json":
        say_json({"files": files})
    if outcomes.incomplete:
        click.get_current_context().exit(1)
