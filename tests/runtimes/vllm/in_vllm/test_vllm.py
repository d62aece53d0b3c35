import json
import subprocess
import sys
from contextlib import closing
from unittest.mock import Mock

import pytest
from crossvet_runtimes.openai.dialects import DIALECTS

from crossvet import InputError, Target, load_params
from crossvet.conformance import make_model
from crossvet.conformance.reference import Reference
from crossvet.conformance.suite import Subject
from crossvet.decoding.ledger import Ledger
from crossvet.engine.registry import find_runtime
from helpers import REAL_MODEL, prompt_rows, read, write
from tiny_models import PROMPTS, assert_real_tokens, assert_reference_beams, make_lora

ON_A_CPU = {"dtype": "fp32", "context": 1024, "info": {"enforce_eager": True}}
FLAGS = ["--runtime", "vllm", "--dtype", "fp32", "--context", "1024", "--info", '{"enforce_eager": true}']


@pytest.fixture(scope="module")
def ask_once_loaded():
    with closing(Subject("vllm", Target(REAL_MODEL, **ON_A_CPU))) as subject:

        def ask(_, __, prompts, keys):
            params = load_params(keys)
            assert not subject.inexact_keys(params), "it would be skipped"
            return [row.to_json() for row in subject.exact_answers(prompts, params)]

        yield ask


@pytest.mark.parametrize(
    "keys", [{}, {"repetition_penalty": 1.176}, {"no_repeat_ngram_size": 2}, {"num_beams": 3}], ids=str
)
def test_the_real_model_gives_the_tokens_of_plain_transformers(ask_once_loaded, keys):
    assert_real_tokens(ask_once_loaded, None, None, keys)


def test_the_real_model_gives_the_reference_beams(ask_once_loaded, data):
    assert_reference_beams(ask_once_loaded, None, None, data, every_case=False)


def test_an_encoder_decoder_is_refused(ask, t5):
    with pytest.raises(InputError, match=r"encoder-decoder.*transformers or ctranslate2"):
        ask(t5, "vllm", PROMPTS, {})


@pytest.mark.parametrize("reason", ["error", "abort"])
def test_an_answer_that_vllm_gave_up_on_is_an_error(ask, llama, monkeypatch, reason):
    from vllm.outputs import CompletionOutput, RequestOutput

    llm = Mock(model_config=Mock(max_model_len=64, quantization=None, dtype="float32"))
    cut = CompletionOutput(0, "", [40], None, None, finish_reason=reason)
    llm.llm_engine.step.return_value = [RequestOutput("0", None, [], None, [cut], finished=True)]
    monkeypatch.setattr("vllm.LLM", lambda *_, **__: llm)
    (row,) = ask(llama, "vllm", ["def"], {"max_new_tokens": 8})
    assert (row["finish"], row["error"]["retryable"]) == ("error", True)


def test_the_command_keeps_vllms_logs_off_stdout(tmp_path):
    model = make_model(tmp_path / "base")
    write(tmp_path / "p.ndjson", prompt_rows(PROMPTS))
    command = [
        "interview",
        *FLAGS,
        "--model",
        model,
        "--input",
        "p.ndjson",
        "--set",
        "max_new_tokens=8",
        "--format",
        "json",
    ]
    result = subprocess.run([sys.executable, "-m", "crossvet", *command], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    rows = read(json.loads(result.stdout)["files"][0]["output"])
    reference, params = Reference(model), load_params({"max_new_tokens": 8})
    assert [row["token_ids"] for row in rows] == [reference.greedy(prompt, params) for prompt in PROMPTS]


def test_an_adapter_gives_the_tokens_of_the_merged_model(ask, tmp_path):
    adapter, merged = make_lora(model := make_model(tmp_path / "base"), tmp_path)
    rows = ask(
        Target(str(model), adapter=str(adapter), **ON_A_CPU), "vllm", PROMPTS, params := {"max_new_tokens": 8}
    )
    expected, plain = (
        [Reference(each).greedy(p, load_params(params)) for p in PROMPTS] for each in (merged, model)
    )
    assert [row["token_ids"] for row in rows] == expected != plain


def test_the_endpoint_dialect_sends_only_fields_that_vllms_server_declares():
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest

    keys = {
        "temperature": 0.7,
        "top_k": 9,
        "top_p": 0.9,
        "min_p": 0.1,
        "repetition_penalty": 1.2,
        "min_new_tokens": 2,
    }
    params = load_params(keys | {"reasoning_effort": "low", "chat_template_kwargs": {"a": 1}})
    ledger = Ledger.build(
        params, find_runtime("openai").translate(params, Target("m", info={"dialect": "vllm"}))
    )
    body = {**DIALECTS["vllm"].neutral(params), **ledger.arguments}
    assert body.keys() <= ChatCompletionRequest.model_fields.keys()
    assert ChatCompletionRequest(model="m", messages=[], **body).min_tokens == 2
