import json
import shutil
from pathlib import Path

import pytest
from crossvet_runtimes.eole import EoleRuntime
from safetensors.torch import load_file, save_file

from crossvet import InputError, Target, load_params
from crossvet.decoding.ledger import Ledger
from helpers import REAL_MODEL, prompt_rows, read, write
from tiny_models import PROMPTS, assert_a_loop_is_ended, assert_real_tokens, make_looping, plain_transformers


def changed(model, file, **keys):
    copy = shutil.copytree(model, Path("changed").resolve())
    (copy / file).write_text(json.dumps(json.loads((copy / file).read_text()) | keys))
    return copy


def test_a_model_is_converted_once_and_nothing_but_json_is_printed(cli, llama, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("CROSSVET_CACHE", str(tmp_path / "cache"))
    write(Path("p.ndjson"), prompt_rows(PROMPTS))
    command = ("interview", "--runtime", "eole", "--model", llama, "--input", "p.ndjson", "--fresh")
    first, second = (
        cli(*command, "--set", "max_new_tokens=20", "--output", "a.ndjson", "--format", "json") for _ in "12"
    )
    assert ("Converting" in first.stderr, "Converting" in second.stderr) == (True, False)
    assert json.loads(first.stdout)
    assert "git config" not in caplog.text
    rows = read("a.ndjson")
    assert [row["token_ids"] for row in rows] == [
        plain_transformers(llama, prompt, max_new_tokens=20)[0] for prompt in PROMPTS
    ]
    assert (rows[0]["run"]["dtype"], rows[0]["run"]["device"]) == ("float32", "cpu")


def test_a_padding_token_in_the_prompt_is_read_like_any_other(ask, llama):
    model = changed(llama, "tokenizer_config.json", pad_token="</s>")
    prompts = ["the goat</s>jumps</s>over", "<unk>def</s>"]
    assert [row["token_ids"] for row in ask(str(model), "eole", prompts, {"max_new_tokens": 20})] == [
        plain_transformers(model, prompt, max_new_tokens=20)[0] for prompt in prompts
    ]


def test_a_loop_is_ended(ask, llama, tmp_path):
    assert_a_loop_is_ended(ask, make_looping(llama, tmp_path / "looping"), "eole")


def test_answers_that_fill_the_context(ask, llama):
    prompts = ["def", "the goat jumps over the", "function label(wing, room) {"]
    rows = ask(Target(str(llama), context=24), "eole", prompts, {"max_new_tokens": 61})
    assert [row["token_ids"] for row in rows] == [
        plain_transformers(llama, prompt, max_new_tokens=row["token_budget"])[0]
        for prompt, row in zip(prompts, rows, strict=True)
    ]


def test_weights_that_the_converter_does_not_find_are_refused(ask, llama):
    file = changed(llama, "config.json") / "model.safetensors"
    save_file({f"other.{name}": weight for name, weight in load_file(llama / file.name).items()}, file)
    with pytest.raises(InputError, match="names of its weights"):
        ask(str(file.parent), "eole", ["def"], {"max_new_tokens": 2})


@pytest.mark.parametrize("length_penalty", [0, 1])
def test_beams_that_all_run_to_the_limit_are_those_of_transformers(ask, llama, length_penalty):
    keys = {"num_beams": 3, "num_return_sequences": 2, "length_penalty": length_penalty}
    keys |= {"min_new_tokens": 8, "max_new_tokens": 8}
    assert [row["token_ids"] for row in ask(str(llama), "eole", PROMPTS, keys)] == [
        beam for prompt in PROMPTS for beam in plain_transformers(llama, prompt, **keys)
    ]


def test_a_top_k_past_the_vocabulary_keeps_every_token(ask, llama):
    keys = {"temperature": 2, "max_new_tokens": 8}
    wide, whole = (ask(str(llama), "eole", PROMPTS, keys | more) for more in ({"top_k": 9999}, {}))
    assert [row["token_ids"] for row in wide] == [row["token_ids"] for row in whole]


def test_its_coverage_penalty_still_crashes(llama):
    """The reason for the refusal. Once this fails, eole can be given the key."""
    from eole.predict import GNMTGlobalScorer

    from crossvet.engine.protocol import Request

    params = load_params({"num_beams": 3})
    engine = EoleRuntime().open(Target(str(llama)), [])
    engine.load()
    request = Request("", (1, 40, 50, 60), 8, 0, None)
    batches = engine.generate([request], Ledger.build(params, EoleRuntime().translate(params, engine.target)))
    engine._predictor.global_scorer = GNMTGlobalScorer(1.0, 0.2, "avg", "wu")
    with pytest.raises((RuntimeError, IndexError, TypeError), match=r"size|shape|index"):
        list(batches)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"architectures": ["MambaForCausalLM"]}, "cannot run a MambaForCausalLM"),
        ({"architectures": ["GPT2LMHeadModel"]}, "another activation"),
        ({"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 1e4}}, "linear scaling"),
    ],
)
def test_a_model_that_it_would_get_wrong_is_refused(ask, llama, keys, message):
    with pytest.raises(InputError, match=f"{message}.*--runtime transformers"):
        ask(str(changed(llama, "config.json", **keys)), "eole", ["def"], {})


@pytest.mark.real_model
def test_the_real_model(ask):
    assert_real_tokens(ask, REAL_MODEL, "eole", {})
