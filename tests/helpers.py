import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def read(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def prompt_rows(prompts):
    return [
        {"name": f"Q{number}", "language": "python", "prompt": text} for number, text in enumerate(prompts)
    ]
