"""Slow references are worked out once, and shared by the tests of every engine, in whatever environment."""

import inspect
import json
import os
from pathlib import Path

from crossvet.files import digest
from helpers import ROOT

_FOLDER = ROOT / ".pytest_cache/references"


def remembered(reference, *arguments, model):
    """`model` stands for the weights. An edit to the reference's module starts afresh."""
    source = Path(inspect.getfile(reference)).read_text()
    path = _FOLDER / digest([source, reference.__name__, model, repr(arguments)])
    if not path.exists():
        _FOLDER.mkdir(parents=True, exist_ok=True)
        (draft := path.with_suffix(f".{os.getpid()}")).write_text(json.dumps(reference(*arguments)))
        draft.replace(path)
    return json.loads(path.read_text())
