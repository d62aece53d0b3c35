"""The plugin guide's example, installed as a package of its own."""

import json
import os
import re
import subprocess
import sys

import pytest

from helpers import ROOT


@pytest.mark.slow
def test_the_guides_runtime_installs_and_conforms(tmp_path):
    guide = (ROOT / "docs/adding-a-runtime.md").read_text()
    (package := tmp_path / "package").mkdir()
    for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", guide, re.DOTALL):
        (package / name).write_text(text)

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        result = subprocess.run(
            [sys.executable, "-m", *arguments], env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    run("pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--target", "site", package)
    ledger = json.loads(run("crossvet", "params", "precise", "--format", "json"))["ledgers"]["plain"]
    assert (ledger["max_new_tokens"]["status"], ledger["top_k"]["status"]) == ("native", "unsupported")
    (package / "crossvet_plain.py").unlink()
    assert re.search(r"\n\d\d passed", run("pytest", "-q", package / "test_plain.py"))
