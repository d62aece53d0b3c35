"""A comparison as Markdown, for an issue or a pull request."""

import re
from collections.abc import Iterable

from crossvet.stages.compare.compare import Comparison
from crossvet.stages.compare.report.sections import Section, sections, shared_facts
from crossvet.stages.compare.report.text import printable

# An underscore inside a word is no emphasis. `www.` and `://` would become links.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def markdown(comparison: Comparison) -> str:
    blocks = [f"# {_text(comparison.title)}" if comparison.title else "", _text(shared_facts(comparison))]
    blocks += [f"> **Warning:** {_text(warning)}" for warning in comparison.warnings]
    for section in sections(comparison):
        blocks += [f"## {section.title}" if section.title else "", _table(section), section.note]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _text(value: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(value).split()))


def _table(section: Section) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = line("---:" if column in section.numeric else "---" for column in range(len(section.headings)))
    heading, *rows = (line(map(_text, row)) for row in (section.headings, *section.rows))
    return "\n".join([heading, rule, *rows])
