"""`crossvet prepare`."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crossvet.cli.base import comma_list, debug_option, file_or_folder, format_option, options, say, say_json

if TYPE_CHECKING:
    from crossvet.prompting.prepare import Prepared

prepare_options = options(
    click.option("--template", "--prompt", metavar="NAME|FILE", help="The prompt template.  [default: chat]"),
    click.option("--interview", metavar="A,B", help="Suites, by name or path.  [default: junior]"),
    click.option("--language", metavar="A,B", help="[default: python,javascript]"),
    click.option("--chat", metavar="MODEL", help="Apply this model's chat template now, giving strings."),
    click.option("--test", metavar="NAME", help="Only this question."),
    click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the first N questions."),
)


@dataclass(frozen=True)
class PrepareFlags:
    template: str | None
    interview: str | None
    language: str | None
    chat: str | None
    test: str | None
    limit: int | None

    @classmethod
    def take(cls, flags: dict[str, Any]) -> "PrepareFlags":
        return cls(*(flags.pop(field.name) for field in fields(cls)))

    @property
    def suites(self) -> list[str]:
        return comma_list(self.interview) or ["junior"]

    def prepare(self, output: Path | None, folder: Path | None) -> list["Prepared"]:
        from crossvet.prompting.prepare import prepare

        return [
            prepare(
                suite,
                self.template,
                languages=comma_list(self.language),
                chat=self.chat,
                test=self.test,
                limit=self.limit,
                output=output,
                folder=folder,
            )
            for suite in self.suites
        ]


def expanded_line(prepared: "Prepared") -> str:
    return f"Expanded {len(prepared.rows)} {prepared.template} prompts to {prepared.path}"


@click.command()
@prepare_options
@click.option("--output", metavar="FILE", help="A folder, for several suites.  [default: in results/]")
@format_option
@debug_option
def prepare(output: str | None, output_format: str, **flags: Any) -> None:
    """Expand a suite and a template into a file of prompts."""
    asked = PrepareFlags.take(flags)
    if asked.chat:
        from crossvet.cli.console import quieten_libraries

        quieten_libraries()
    files = asked.prepare(*file_or_folder(output, len(asked.suites)))
    if output_format == "json":
        say_json({"files": [{"output": str(file.path), "prompts": len(file.rows)} for file in files]})
    else:
        for file in files:
            say(expanded_line(file))
