"""The manual's examples. A `console` block runs as typed; any other command must at least parse."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from crossvet.cli.main import main
from helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
WITH_EXAMPLES = [page for page in PAGES if "```console" in page.read_text()]


def shape(line):
    """The widths of tables differ with their figures."""
    return " ".join(line.replace("─", "").split())


def expected_parts(shown):
    """Every figure is held but a speed, which ends each row of a table whose last heading is Tokens/s."""
    ends_in_speed = False
    for line in shown:
        yield from (line.rsplit(maxsplit=1)[0] if ends_in_speed and "…" not in line else line).split("…")
        ends_in_speed = line.endswith("Tokens/s") or (ends_in_speed and "…" not in line)


def is_shown(part, printed):
    """A figure must match whole: 55 is not in 155 or 55.5."""
    return re.search(rf"(?<![\d.,]){re.escape(shape(part))}(?!\d|[.,]\d)", shape(printed)) or not shape(part)


def test_a_wrong_figure_is_noticed():
    shown = ["Run  Score  Tokens/s", "a     6/37        35", "…", "Passed 55 of 100"]
    printed = "Run Score Tokens/s\na 6/37 99\nPassed 55 of 100"

    def holds(text):
        return all(is_shown(part, text) for part in expected_parts(shown))

    assert holds(printed)
    assert not any(
        holds(printed.replace(*change)) for change in [("6/", "7/"), ("55", "54"), ("100", "1000")]
    )


@pytest.mark.real_model
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run_and_print_what_the_page_shows(page, tmp_path, data):
    shutil.copytree(ROOT / "results/examples", tmp_path / "results/examples")
    for launcher in ROOT.glob("*.py"):
        (tmp_path / launcher.name).symlink_to(launcher)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for kind, text in BLOCK.findall(page.read_text()):
        if kind == "yaml" and (name := re.match(r"# (\S+\.yaml)\n", text)):
            (tmp_path / name[1]).write_text(text)
        for step in text.replace("\\\n", "").split("$ ")[1:] if kind == "console" else []:
            command, *shown = step.splitlines()
            result = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
            assert result.returncode == 0, (command, result.stderr)
            for part in expected_parts(shown):
                assert is_shown(part, result.stderr + result.stdout), (command, part, result.stdout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_have_the_flags_that_the_page_names(page):
    text = page.read_text().replace("\\\n", "")
    for name, rest in re.findall(r"(?m)(?:^|`|\$ )crossvet ([a-z]+) (--[^`\n]*|\S+ --[^`\n]*)", text):
        flags = {flag for parameter in main.commands[name].params for flag in parameter.opts}
        assert {word for word in shlex.split(rest, comments=True) if word.startswith("--")} <= flags


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text())) == {page.name for page in PAGES[2:]}
