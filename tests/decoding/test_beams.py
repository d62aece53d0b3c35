"""crossvet's search, stepping tiny models on transformers."""

import random

import pytest
import torch
from crossvet_runtimes.transformers.beams import TransformersSteps

from crossvet import InputError, Target, load_params
from crossvet.conformance.reference import Reference
from crossvet.decoding.beams import BeamSearch, Likeliest, Vocabulary
from crossvet.decoding.ledger import Ledger
from crossvet.engine.registry import find_runtime
from tiny_models import PROMPTS, TEXT, load, plain_transformers

COVERAGE = {"coverage_penalty": "wu", "beta": 0.4}


def search_together(model, prompts, keys):
    """Each prompt's finished search, and the starts that it called settled on the way."""
    (network, tokenizer), params = load(model), load_params(keys)
    config = network.generation_config
    pad_id = config.eos_token_id if config.pad_token_id is None else config.pad_token_id
    vocabulary = Vocabulary([config.eos_token_id], pad_id, not network.config.is_encoder_decoder)
    ids = [tuple(tokenizer.encode(prompt)) for prompt in prompts]
    searches = {BeamSearch(prompt, params.max_new_tokens, params, vocabulary): [] for prompt in ids}
    steps = TransformersSteps(network, ids, params.penalises_coverage)
    while queries := list(dict.fromkeys(query for search in searches for query in search.queries)):
        answers = dict(zip(queries, steps(queries), strict=True))
        for search, settled in searches.items():
            search.advance(answers)
            settled.append(search.settled)
    return searches


def random_prompts(count):
    chance = random.Random(0)
    return [" ".join(chance.choices(TEXT.split(), k=chance.randint(1, 6))) for _ in range(count)]


def assert_as_the_reference(searches, model, prompts, keys):
    reference = Reference(model)
    for search, prompt in zip(searches, prompts, strict=True):
        scores, sequences = zip(*reference.scored_beams(prompt, load_params(keys)), strict=True)
        assert tuple(list(each.tokens) for each in search.best) == sequences
        assert [each.score for each in search.best] == pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize(
    "keys",
    [{"length_penalty": 1.0}, {"length_penalty": 0.0}, {"length_penalty": 2.0, "repetition_penalty": 1.3}],
)
@pytest.mark.slow
def test_the_search_ends_where_that_of_transformers_does(llama, keys):
    keys, prompts = (
        {"num_beams": 3, "num_return_sequences": 3, "max_new_tokens": 40, **keys},
        random_prompts(12),
    )
    for (search, settled), prompt in zip(search_together(llama, prompts, keys).items(), prompts, strict=True):
        found = [[token for token in each.tokens if token != 2] for each in search.best]
        assert found == plain_transformers(llama, prompt, **keys)
        assert all(search.best[0].tokens[: len(start)] == start for start in settled)


@pytest.mark.parametrize("keys", [{}, {"length_penalty": 0.0, "min_new_tokens": 3}], ids=str)
@pytest.mark.slow
def test_the_conformance_suites_reference_finds_the_beams_of_transformers(llama, keys):
    keys, reference = (
        {"num_beams": 3, "num_return_sequences": 3, "max_new_tokens": 20, **keys},
        Reference(llama),
    )
    for prompt in random_prompts(5):
        assert reference.beams(prompt, load_params(keys)) == plain_transformers(llama, prompt, **keys)


def test_a_stop_finishes_a_beam_as_a_stopping_criterion_of_transformers_does(ask, llama):
    tokenizer, prompts = load(llama)[1], random_prompts(8)
    keys = {"num_beams": 3, "num_return_sequences": 3, "max_new_tokens": 20}

    def expected(prompt):
        start = len(tokenizer.encode(prompt))

        def has_stopped(ids, *_, **__):
            return torch.tensor(
                ["ro" in "".join(tokenizer.convert_ids_to_tokens(row[start:])) for row in ids]
            )

        return plain_transformers(llama, prompt, stopping_criteria=[has_stopped], pad_token_id=2, **keys)

    rows = ask(llama, "hf", prompts, keys | {"stop": "ro"}, strict=True)
    assert [row["token_ids"] for row in rows] == [beam for prompt in prompts for beam in expected(prompt)]
    assert "stop" in {row["finish"] for row in rows}
    assert not any("ro" in row["answer"] for row in rows)


def test_token_stops_are_followed_for_each_beam_apart(ask, llama):
    keys = {"num_beams": 3, "num_return_sequences": 3, "max_new_tokens": 8, "length_penalty": 0}
    start = ask(llama, "hf", PROMPTS[1:2], keys)[0]["token_ids"][:3]
    best, *others = ask(llama, "hf", PROMPTS[1:2], keys | {"stop_seqs": [start[1:]]})
    assert (best["token_ids"], best["finish"]) == (start, "stop")
    assert all(row["token_ids"][:3] != start for row in others)


def test_a_group_that_is_done_counts_as_choosing_the_pad_token():
    end, pad, a, b = range(4)
    model = {
        (): {a: -0.1, b: -1.0},
        (a,): {end: -0.1, a: -5.0},
        (b,): {b: -0.1, end: -9.0},
        (b, b): {pad: -0.1, a: -1.0},
    }
    keys = {"num_beams": 2, "num_beam_groups": 2, "num_return_sequences": 2, "diversity_penalty": 10}
    search = BeamSearch((9,), 3, load_params(keys), Vocabulary([end], pad))
    while queries := search.queries:
        search.advance({query: Likeliest(model[query.output]) for query in queries})
    assert [(each.tokens, round(each.score, 6)) for each in search.best] == [
        ((a, end), -0.1),
        ((b, b, a), -0.7),
    ]


@pytest.mark.parametrize("model", ["llama", "t5"])
@pytest.mark.parametrize(("groups", "width"), [(3, 1), (2, 2)])
@pytest.mark.slow
def test_groups_on_other_prompts(request, model, groups, width):
    model, prompts, beams = request.getfixturevalue(model), random_prompts(4), groups * width
    keys = {"num_beams": beams, "num_return_sequences": beams, "num_beam_groups": groups}
    keys |= {"diversity_penalty": 0.8, "max_new_tokens": 14}
    assert_as_the_reference(search_together(model, prompts, keys), model, prompts, keys)


@pytest.mark.parametrize("model", ["llama", "gpt2", "t5"])
def test_coverage_is_that_of_the_attention_maps_alone_and_in_a_batch_of_five(request, model):
    model, prompts = request.getfixturevalue(model), ["a", *random_prompts(4)]
    keys = {"num_beams": 3, "num_return_sequences": 3, "max_new_tokens": 8, **COVERAGE}
    together = search_together(model, prompts, keys)
    assert_as_the_reference(together, model, prompts, keys)
    for search, prompt in zip(together, prompts, strict=True):
        (alone,) = search_together(model, [prompt], keys)
        assert [(each.tokens, pytest.approx(each.score, abs=1e-3)) for each in alone.best] == [
            (each.tokens, each.score) for each in search.best
        ]


@pytest.mark.parametrize("model", ["llama", "t5"])
def test_coverage_changes_the_beams_and_beta_0_does_not(request, ask, model):
    model, keys = (
        request.getfixturevalue(model),
        {"num_beams": 3, "num_return_sequences": 3, "max_new_tokens": 20},
    )
    plain = [beam for prompt in PROMPTS for beam in plain_transformers(model, prompt, **keys)]
    covered, off = (
        [row["token_ids"] for row in ask(model, "hf", PROMPTS, keys | COVERAGE | {"beta": beta}, strict=True)]
        for beta in (2, 0)
    )
    assert covered != plain == off


def test_coverage_without_beta_is_inert_even_where_there_is_no_coverage():
    params = load_params({"num_beams": 2, "coverage_penalty": "wu"})
    for name in ("transformers", "ctranslate2", "vllm", "llamacpp"):
        entry = Ledger.build(params, find_runtime(name).translate(params, Target("m"))).entries[
            "coverage_penalty"
        ]
        assert (entry.status, entry.note) == ("inert", "beta is 0")


def test_groups_without_a_penalty_are_alike_and_get_a_warning(ask, llama):
    keys = {"num_beams": 2, "num_return_sequences": 2, "num_beam_groups": 2, "max_new_tokens": 4}
    with pytest.warns(UserWarning, match="every group finds the same beams"):
        first, second = ask(llama, "hf", ["def"], keys)
    assert first["token_ids"] == second["token_ids"]


def test_too_few_beams_to_return_is_an_error_row(ask, llama):
    rows = ask(
        llama,
        "hf",
        ["def"],
        {"num_beams": 200, "num_return_sequences": 200, "max_new_tokens": 1, "stop": "zz"},
    )
    assert len(rows) == 200
    assert "Only 160 beams" in rows[0]["error"]["message"]


@pytest.mark.parametrize("runtime", ["transformers", "ctranslate2", "vllm", "llamacpp"])
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"num_beams": 4, "num_beam_groups": 3}, "does not divide"),
        ({"num_beams": 2, "num_return_sequences": 3}, "above num_beams"),
        ({"num_beams": 2, "num_beam_groups": 2, "do_sample": True}, "is unsupported"),
    ],
)
def test_beams_that_cannot_be_are_refused_before_the_model_is_looked_for(ask, runtime, keys, message):
    with pytest.raises(InputError, match=message):
        ask(Target("/no/such/model"), runtime, ["def"], keys)
