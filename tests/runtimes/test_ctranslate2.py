import random
import shutil

import pytest
from ctranslate2.converters import TransformersConverter

from crossvet import InputError, Target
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


def test_beams_with_a_penalty_warn_and_leave_the_prompt_out(ask, llama):
    beams = SHORT | {"num_beams": 2, "length_penalty": 0.0}
    with pytest.warns(UserWarning, match="repetition_penalty is approximated"):
        rows = ask(llama, "ctranslate2", PROMPTS, beams | {"repetition_penalty": 1.0001})
    expected = [plain_transformers(llama, prompt, **beams)[0] for prompt in PROMPTS]
    assert [row["token_ids"] for row in rows] == expected


def test_beams_nearly_always_end_where_those_of_transformers_do(ask, llama):
    """With CTranslate2's default patience, many more of these differ."""
    chance = random.Random(0)
    prompts = [" ".join(chance.choices(TEXT.split(), k=chance.randint(1, 9))) for _ in range(100)]
    ours, theirs = (
        ask(llama, name, prompts, {"num_beams": 3, "max_new_tokens": 80}) for name in ("ctranslate2", "hf")
    )
    assert sum(a["token_ids"] == b["token_ids"] for a, b in zip(ours, theirs, strict=True)) >= 96
