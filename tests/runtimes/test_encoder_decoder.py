"""A tiny T5 on both engines that run one."""

import json
import shutil
from pathlib import Path

import pytest
from ctranslate2.converters import TransformersConverter

import crossvet
from crossvet import InputError, Target, load_params
from crossvet.conformance.reference import Reference
from helpers import read
from tiny_models import PROMPTS, TEXT, load, plain_transformers

on_both = pytest.mark.parametrize("runtime", ["transformers", "ctranslate2"])
COVERAGE = {"num_beams": 3, "max_new_tokens": 20, "coverage_penalty": "wu", "beta": 2}


def tokens(rows):
    return [row["token_ids"] for row in rows]


@on_both
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"min_new_tokens": 25},
        {"repetition_penalty": 1.5},
        {"no_repeat_ngram_size": 2},
        {"num_beams": 3, "num_return_sequences": 2, "max_new_tokens": 12},
        {"num_beams": 2, "repetition_penalty": 1.5, "min_new_tokens": 4, "max_new_tokens": 12},
    ],
    ids=str,
)
def test_a_mixed_batch_gives_the_tokens_and_text_of_plain_transformers(ask, t5, runtime, keys):
    params = {"max_new_tokens": 30, **keys}
    expected = [beam for prompt in PROMPTS for beam in plain_transformers(t5, prompt, **params)]
    rows = ask(t5, runtime, PROMPTS, params, strict=True)
    assert tokens(rows) == expected
    assert [row["answer"] for row in rows] == list(map(load(t5)[1].decode, expected))
    assert keys or {row["finish"] for row in rows} == {"eos", "length"}


@pytest.fixture(scope="module")
def diverse_beams(t5):
    """The keys and the reference's beams, which are slow to find and the same for each runtime."""
    keys = {"num_beams": 4, "num_return_sequences": 4, "num_beam_groups": 2, "diversity_penalty": 1}
    keys |= {"max_new_tokens": 8, "stop": "e"}
    reference = Reference(t5)
    return keys, [beam for prompt in PROMPTS for beam in reference.beams(prompt, load_params(keys))]


@on_both
def test_diverse_beams_with_a_stop(ask, t5, diverse_beams, runtime):
    keys, expected = diverse_beams
    assert tokens(ask(t5, runtime, PROMPTS, keys, strict=True)) == expected


@on_both
def test_a_drawn_answer_is_a_text_of_its_own_with_or_without_stops(ask, t5, runtime):
    tokenizer, params = load(t5)[1], {"temperature": 5, "max_new_tokens": 6, "stop": "e"}
    rows = ask(t5, runtime, ["the goat"], params, iterations=60)
    assert [row["answer"] for row in rows] == [
        tokenizer.decode(ids).partition("e")[0] for ids in tokens(rows)
    ]
    assert any(tokenizer.convert_ids_to_tokens(ids[0]).startswith("▁") for ids in tokens(rows) if ids)


@on_both
def test_the_prompt_takes_no_room_from_the_answer_and_is_never_cut(ask, t5, runtime):
    fits, too_long, empty = ask(
        Target(str(t5), context=40), runtime, [TEXT[:60], TEXT, ""], {"max_new_tokens": 40}
    )
    assert (fits["token_budget"], fits["prompt_tokens"]) == (40, len(load(t5)[1].encode(TEXT[:60])))
    assert "context of 40" in too_long["error"]["message"]
    assert "is empty" in empty["error"]["message"]


def test_all_four_stages_and_a_replay(cli, t5):
    Path("plain.txt").write_text("write {{Signature}} in {{language}}")
    prompts = crossvet.prepare(template="plain.txt", limit=2)

    def run(runtime, name, **keys):
        params = {"max_new_tokens": 12, "min_new_tokens": 12, **keys}
        return crossvet.interview(prompts, t5, runtime=runtime, params=params, output=f"{name}.ndjson")

    answers = [run(runtime, runtime) for runtime in ("transformers", "ctranslate2")]
    assert tokens(read(answers[0])) == tokens(read(answers[1]))
    runs = json.loads(
        cli("compare", *(Path(crossvet.evaluate(each)) for each in answers), "--format", "json").stdout
    )["runs"]
    assert [(each["answers"], each["errors"]) for each in runs] == [(4, 0), (4, 0)]
    found = crossvet.diff(answers[0], run("hf", "penalised", repetition_penalty=5), replay=True)
    assert {(each.finding.verdict, each.finding.key) for each in found.replays.values()} == {
        ("setting", "repetition_penalty")
    }


def test_a_converted_folder_is_known_for_an_encoder_decoder(ask, t5, tmp_path):
    TransformersConverter(str(t5)).convert(str(folder := tmp_path / "converted"))
    for file in t5.glob("tokenizer*"):
        shutil.copy(file, folder)
    rows = ask(folder, "ctranslate2", PROMPTS, {"max_new_tokens": 12})
    assert tokens(rows) == [plain_transformers(t5, prompt, max_new_tokens=12)[0] for prompt in PROMPTS]


@pytest.mark.filterwarnings("ignore:.*approximated")
def test_ctranslate2_has_a_coverage_of_its_own_and_says_so(ask, t5):
    keys = COVERAGE | {"num_return_sequences": 3}
    rows = ask(t5, "ctranslate2", PROMPTS, keys)
    ledger = rows[0]["run"]["ledger"]
    assert (ledger["coverage_penalty"]["status"], ledger["beta"]["sent"]) == (
        "approximated",
        {"coverage_penalty": 2},
    )
    assert "one head" in ledger["coverage_penalty"]["note"]
    assert tokens(rows) == tokens(ask(Target(str(t5), batch_size=1), "ctranslate2", PROMPTS, keys))
    assert tokens(rows) != tokens(ask(t5, "ctranslate2", PROMPTS, keys | {"beta": 1e-9}))
    assert tokens(ask(t5, "ctranslate2", PROMPTS, COVERAGE | {"beta": 0}, strict=True)) == [
        plain_transformers(t5, prompt, num_beams=3, max_new_tokens=20)[0] for prompt in PROMPTS
    ]


def test_ctranslate2_refuses_coverage_for_a_decoder_alone(ask, llama):
    with pytest.raises(InputError, match="encoder-decoder models only; --runtime transformers"):
        ask(llama, "ctranslate2", PROMPTS, COVERAGE)
