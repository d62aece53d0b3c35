"""`crossvet run`."""

from pathlib import Path
from typing import Any

import click

from crossvet.cli.base import debug_option, format_option, tell
from crossvet.cli.compare import save_comparison, show_comparison
from crossvet.cli.console import ConsoleObserver
from crossvet.cli.evaluate import grading_options, tell_problems
from crossvet.cli.interview import Outcomes, prompt_files, saved_line
from crossvet.cli.model_flags import interview_options, matrix_of
from crossvet.cli.prepare import prepare_options


@click.command()
@interview_options
@prepare_options
@grading_options
@click.option("--output", type=Path, default="results", metavar="FOLDER", help="Where the files go.")
@format_option
@debug_option
def run(output: Path, output_format: str, **flags: Any) -> None:
    """Prepare, interview, evaluate and compare. --model and --runtime take comma lists."""
    from crossvet.analysis.compare import compare
    from crossvet.grading.evaluate import evaluate
    from crossvet.grading.readiness import check_gradable
    from crossvet.matrix.local import interview_all

    observer = ConsoleObserver(stream=flags["stream"], stdout_is_json=output_format == "json")
    grading = {
        name: flags[name] for name in ("parallel", "timeout", "rerun", "stopcomment", "unsafe_no_sandbox")
    }
    matrix = matrix_of(flags, prompt_files(flags, output))
    for path, _ in matrix.inputs:
        check_gradable(Path(path), flags["unsafe_no_sandbox"])

    outcomes, graded = Outcomes(), []
    for answers in outcomes.finished(interview_all(matrix, observer, folder=output)):
        tell(saved_line(answers))
        graded.append(evaluate(answers, observer=observer, **grading))
        tell_problems(graded[-1])
    if graded:
        comparison = compare(graded, observer=observer)
        show_comparison(comparison, output_format)
        save_comparison(comparison, "html", output / "report.html")
    if outcomes.incomplete or any(result.errors for result in graded):
        click.get_current_context().exit(1)
