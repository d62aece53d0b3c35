import re
import subprocess

import pytest

import crossvet
from helpers import REAL_MODEL, ROOT, read
from tiny_models import TEXT, plain_transformers

pytestmark = pytest.mark.real_model

PROMPTS = [
    [{"role": "user", "content": "Write a Python function that halves a number."}],
    [{"role": "user", "content": f"Explain this text, then write it again in JavaScript: {TEXT * 2}"}],
    "def spare_seats(capacity, booked):\n    pass\n\ndef",
    [{"role": "user", "content": "Hi"}],
]
ROWS = [{"name": f"Q{n}", "language": "python", "prompt": prompt} for n, prompt in enumerate(PROMPTS)]


@pytest.mark.parametrize("keys", [{}, {"repetition_penalty": 1.176}, {"num_beams": 3}], ids=str)
def test_both_runtimes_give_the_tokens_of_plain_transformers(ask, keys):
    params = {"max_new_tokens": 32, **keys}
    expected = [plain_transformers(REAL_MODEL, prompt, **params)[0] for prompt in PROMPTS]
    target = crossvet.Target(REAL_MODEL, dtype="fp32")
    runs = [ask(target, runtime, ROWS, params) for runtime in ("transformers", "ctranslate2")]
    for rows in runs:
        assert [row["token_ids"] for row in rows] == expected
        assert re.fullmatch("[0-9a-f]{40}", rows[0]["run"]["revision"])
    for field in ("answer", "prompt_digest", "finish"):
        assert [row[field] for row in runs[0]] == [row[field] for row in runs[1]]


def test_the_launchers_take_junior_v2_from_prompts_to_scores(can_ai_code):
    def launch(script, *arguments):
        return subprocess.run([ROOT / script, *arguments], capture_output=True, text=True, check=True).stdout

    prompts = "results/prepare_junior-v2_python-javascript_Wizard-Coder.ndjson"
    printed = launch(
        "prepare.py", "--template", ROOT / "prompts/Wizard-Coder.txt", "--interview", "junior-v2"
    )
    assert printed == f"Expanded 28 Wizard-Coder prompts to {prompts}\n"

    def interview():
        model = ["--runtime", "ctranslate2", "--model_name", REAL_MODEL]
        params = ["--params", ROOT / "params/wizardcoder.json", "--set", "max_new_tokens=64"]
        return launch("interview_cuda.py", *model, *params, "--input", prompts).split()[-1]

    first, second = interview(), interview()
    assert re.fullmatch(
        r"results/interview_junior-v2_python-javascript_Wizard-Coder_none_wizardcoder_"
        r"HuggingFaceTB-SmolLM2-135M-Instruct_\d{10}\.ndjson",
        first,
    )
    assert first != second
    assert [row["answer"] for row in read(first)] == [row["answer"] for row in read(second)]
    scores = launch("evaluate.py", "--input", first)
    assert re.match(r"Python Passed [1-9]\d* of 91\nJavaScript Passed [1-9]\d* of 91\n", scores)


def test_the_example_of_the_python_api(capsys):
    exec(re.search("```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1], {})
    assert re.match(r"Score\(passed=[1-8], total=8\)", capsys.readouterr().out)
