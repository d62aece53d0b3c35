"""The HTML report: one file that asks for nothing else."""

import base64
import hashlib
from collections import Counter
from pathlib import Path

import jinja2

from crossvet import __version__
from crossvet.stages.compare.compare import Comparison
from crossvet.stages.compare.report import figures, sections
from crossvet.stages.compare.report.page_chart import speed_chart
from crossvet.stages.compare.report.page_data import page_data
from crossvet.stages.compare.report.text import printable

_FILES = Path(__file__).with_name("web")
_SCRIPTS = ("dom.js", "answer.js", "grid.js", "pair.js", "router.js")
_MOST_ANSWERS = 50_000  # about 70 MiB


def page(comparison: Comparison) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FILES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = "\n".join((_FILES / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    ranked = sorted(comparison.runs, key=lambda run: run.standing, reverse=True)
    answers = sum(run.answers + run.errors for run in ranked)
    causes = sum((Counter(run.causes) for run in ranked), Counter[str]())
    return environment.get_template("page.html").render(
        comparison=comparison,
        facts=sections.shared_facts(comparison),
        ranked=ranked,
        languages=sections.languages_of(comparison),
        causes=[cause for cause, _ in causes.most_common()],
        pairs=sections.telling_pairs(comparison),
        differences=sections.differences(comparison),
        choices=sections.choices(comparison),
        diversity=sections.diversity(comparison),
        repeats=sections.repeats(comparison),
        chart=speed_chart(ranked),
        data=page_data(comparison) if answers <= _MOST_ANSWERS else None,
        answers=answers,
        figures=figures,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )
