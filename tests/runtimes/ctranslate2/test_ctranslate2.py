import random
import shutil

import ctranslate2
import pytest
from ctranslate2.converters import TransformersConverter

from crossvet import InputError, Target, load_params
from crossvet.decoding.ledger import Ledger
from crossvet.engine.registry import find_runtime
from tiny_models import PROMPTS, TEXT, make_llama, plain_transformers

SHORT = {"max_new_tokens": 12}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSVET_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "ctranslate2"


def test_a_model_is_converted_once_and_again_when_it_changes(ask, cache, tmp_path):
    model = make_llama(tmp_path / "model")
    before = ask(model, "ctranslate2", PROMPTS[:1], SHORT)
    (weights,) = cache.glob("*/model.bin")
    written = weights.stat().st_mtime_ns
    ask(model, "ctranslate2", PROMPTS[:1], SHORT)
    assert [file.stat().st_mtime_ns for file in cache.glob("*/model.bin")] == [written]

    make_llama(model, seed=1)
    after = ask(model, "ctranslate2", PROMPTS[:1], SHORT)
    assert (
        [after[0]["token_ids"]] == plain_transformers(model, PROMPTS[0], **SHORT) != [before[0]["token_ids"]]
    )


def test_an_interrupted_conversion_is_never_loaded(ask, cache, llama, monkeypatch):
    convert = TransformersConverter.convert

    def interrupted(self, folder):
        convert(self, folder)
        next(cache.glob("*/model.bin")).write_bytes(b"half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(TransformersConverter, "convert", interrupted)
        with pytest.raises(KeyboardInterrupt):
            ask(llama, "ctranslate2", PROMPTS[:1], SHORT)
    (row,) = ask(llama, "ctranslate2", PROMPTS[:1], SHORT)
    assert [row["token_ids"]] == plain_transformers(llama, PROMPTS[0], **SHORT)
    assert len(list(cache.glob("*/model.bin"))) == 1


def test_a_converted_folder_runs_with_its_own_tokenizer_or_another(ask, cache, llama, tmp_path):
    folder = tmp_path / "converted"
    TransformersConverter(str(llama)).convert(str(folder))
    with pytest.raises(InputError, match="--tokenizer"):
        ask(folder, "ctranslate2", PROMPTS[:1], SHORT)

    expected = plain_transformers(llama, PROMPTS[0], **SHORT)[0]
    assert (
        ask(Target(str(folder), tokenizer=str(llama)), "ctranslate2", PROMPTS[:1], SHORT)[0]["token_ids"]
        == expected
    )
    for file in llama.glob("tokenizer*"):
        shutil.copy(file, folder)
    assert ask(folder, "ctranslate2", PROMPTS[:1], SHORT)[0]["token_ids"] == expected
    assert not cache.exists()


def test_int8_is_recorded(ask, llama):
    (row,) = ask(Target(str(llama), quant="int8"), "ctranslate2", ["def"], SHORT)
    assert row["run"]["dtype"].startswith("int8")


def test_its_own_beams_warn_and_leave_the_prompt_out(ask, llama):
    beams, target = (
        SHORT | {"num_beams": 2, "length_penalty": 0.0},
        Target(str(llama), info={"own_beams": True}),
    )
    with pytest.warns(UserWarning, match="(repetition_penalty|num_beams) is approximated"):
        rows = ask(target, "ctranslate2", PROMPTS, beams | {"repetition_penalty": 1.0001})
    expected = [plain_transformers(llama, prompt, **beams)[0] for prompt in PROMPTS]
    assert [row["token_ids"] for row in rows] == expected
    with pytest.raises(InputError, match="num_beam_groups is unsupported"):
        ask(target, "ctranslate2", PROMPTS, beams | {"num_beam_groups": 2})


@pytest.mark.filterwarnings("ignore:.*approximated")
@pytest.mark.slow
def test_its_own_beams_nearly_always_end_where_those_of_transformers_do_and_crossvets_do(ask, llama):
    """With CTranslate2's default patience, many more of these differ."""
    chance, params = random.Random(0), {"num_beams": 3, "max_new_tokens": 80}
    prompts = [" ".join(chance.choices(TEXT.split(), k=chance.randint(1, 9))) for _ in range(100)]
    own, theirs = (
        [row["token_ids"] for row in ask(target, name, prompts, params)]
        for target, name in ((Target(str(llama), info={"own_beams": True}), "ctranslate2"), (llama, "hf"))
    )
    missed = [number for number in range(100) if own[number] != theirs[number]]
    assert 0 < len(missed) <= 4
    again = ask(llama, "ctranslate2", [prompts[number] for number in missed], params)
    assert [row["token_ids"] for row in again] == [theirs[number] for number in missed]


def test_cached_starts_are_given_up_before_they_fill_the_memory(ask, llama, monkeypatch):
    unloads, unload = [], ctranslate2.Generator.unload_model
    monkeypatch.setattr("crossvet_runtimes.ctranslate2.beams._MOST_KEPT_TOKENS", 20)
    monkeypatch.setattr(ctranslate2.Generator, "unload_model", lambda self: unloads.append(unload(self)))
    params = {"num_beams": 2, "max_new_tokens": 60, "min_new_tokens": 60}
    (row,) = ask(llama, "ctranslate2", PROMPTS[1:2], params)
    assert [row["token_ids"]] == plain_transformers(llama, PROMPTS[1], **params)
    assert unloads


@pytest.mark.parametrize("keys", [{"repetition_penalty": 1.4}, {"no_repeat_ngram_size": 2}], ids=str)
def test_a_first_token_that_it_would_skip_makes_the_key_approximated(ask, gpt2, llama, keys):
    def status(model, prompt, **options):
        return ask(model, "ctranslate2", [prompt], SHORT | keys, **options)[0]["run"]["ledger"][key]["status"]

    (key,) = keys
    assert status(llama, "the goat") == status(gpt2, " the goat the goat") == "native"
    with pytest.warns(UserWarning, match=f"{key} is approximated.*first token"):
        assert status(gpt2, "def total") == "approximated"
    with pytest.raises(InputError, match=f"--drop {key}"):
        status(gpt2, "def total", strict=True)


@pytest.mark.parametrize(
    ("keys", "top_k", "status"),
    [({}, 1024, "approximated"), ({"top_k": 9000}, 1024, "approximated"), ({"top_k": 40}, 40, "native")],
)
def test_on_a_gpu_top_p_never_gets_more_tokens_than_its_kernel_takes(llama, keys, top_k, status):
    params, runtime = load_params({"temperature": 0.7, "top_p": 0.9, **keys}), find_runtime("ctranslate2")
    ledger = Ledger.build(params, runtime.translate(params, Target("")))
    engine = runtime.open(Target(str(llama)), [ledger])
    engine._device = "cuda"  # as if it had found one
    named = Ledger.build(params, runtime.translate(params, Target("", device="cuda")))
    for each in (ledger.amended(engine.amend([], ledger)), named):
        assert (each.arguments["sampling_topk"], each.entries["top_p"].status) == (top_k, status)
