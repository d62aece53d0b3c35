"""The batch that is kept full gives the tokens of a plain pass, and reads little."""

import pytest
import transformers
from crossvet_runtimes.transformers.full_batch import FAMILIES, can_stay_full

from crossvet import Target
from crossvet.conformance.model import TEXT
from model_families import make_family, plain_config, slow_tokens
from tiny_models import load, plain_transformers

# Among them are twins, and a prompt that is the start of others.
PROMPTS = [TEXT[:70], TEXT[:40] + " the goat", TEXT[:40], TEXT[:40], "function label(wing", "def", "def"]


@pytest.fixture
def passes(monkeypatch):
    """How many tokens a Llama read, and for how many it gave logits, in each pass."""
    found, forward = [], transformers.LlamaForCausalLM.forward

    def counted(self, **inputs):
        output = forward(self, **inputs)
        found.append((inputs["input_ids"].numel(), output.logits.shape[:2].numel()))
        return output

    monkeypatch.setattr(transformers.LlamaForCausalLM, "forward", counted)
    return found


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_the_tokens_of_a_slow_reference(ask, llama, tmp_path, monkeypatch, family):
    monkeypatch.delattr(transformers.GenerationMixin, "generate")
    model = make_family(family, tmp_path / family, llama, plain_config(family))
    expected = slow_tokens(family, model, PROMPTS, 6)
    # A stop frees a slot while the others go on.
    params = {"max_new_tokens": 6, "stop_seqs": [expected[0][:2]]}
    rows = ask(Target(str(model), batch_size=3), "transformers", PROMPTS, params)
    for row, tokens in zip(rows, expected, strict=True):
        assert row["token_ids"] == (tokens[: len(row["token_ids"])] if row["finish"] == "stop" else tokens)
    assert len({token for tokens in expected for token in tokens}) > 8


@pytest.mark.parametrize(
    ("family", "changes", "attention"),
    [
        ("mistral", {"sliding_window": 8}, "sdpa"),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}, "sdpa"),
        ("llama", {"is_causal": False}, "sdpa"),
        ("llama", {}, "eager"),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, "sdpa"),
    ],
    ids=str,
)
def test_what_attends_in_another_way_is_left_to_generate(family, changes, attention):
    config = transformers.AutoConfig.for_model(family, **plain_config(family) | changes)
    assert not can_stay_full(
        transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    )


def test_a_prompt_starts_when_an_answer_ends_and_the_opening_is_read_once(ask, llama, passes):
    prompts = [f"{TEXT} {word}" for word in dict.fromkeys(TEXT.split())][:12]
    rows = ask(Target(str(llama), batch_size=4), "hf", prompts, {"max_new_tokens": 12, "stop": "e"})
    assert len({row["completion_tokens"] for row in rows}) > 2
    in_flight = [answers for _, answers in passes]
    assert in_flight == sorted(in_flight, reverse=True)
    assert in_flight[0] == 4
    opening = len(load(llama)[1].encode(TEXT.strip()))
    own = sum(row["prompt_tokens"] - opening + row["completion_tokens"] for row in rows)
    assert sum(read for read, _ in passes) <= opening + own


@pytest.mark.parametrize("size", [1, 3])
def test_long_answers_outgrow_their_slots_and_prompts_join_in_turn(ask, llama, monkeypatch, size):
    monkeypatch.setattr("crossvet_runtimes.transformers.slots._SPARE_TOKENS", 2)
    monkeypatch.setattr("crossvet_runtimes.transformers.slots._CPU_CALL_BYTES", 2048)
    monkeypatch.setattr("crossvet_runtimes.transformers.full_batch._PROMPT_TOKENS", 5)
    prompts, params = [*PROMPTS[:6], "<s>"], {"max_new_tokens": 20}  # the last has one token
    rows = ask(Target(str(llama), batch_size=size), "hf", prompts, params)
    assert [row["token_ids"] for row in rows] == [
        plain_transformers(llama, prompt.removeprefix("<s>"), **params)[0] for prompt in prompts
    ]


def test_a_sample_is_the_same_in_any_batch_and_by_generate(ask, llama):
    params = {"temperature": 1, "top_k": 20, "repetition_penalty": 1.2, "max_new_tokens": 12, "stop": "e"}
    ways = ({"batch_size": 1}, {"batch_size": 3}, {"info": {"attn_implementation": "eager"}})
    alone, *others = (
        [row["token_ids"] for row in ask(Target(str(llama), **way), "hf", PROMPTS[:4], params, iterations=2)]
        for way in ways
    )
    assert others == [alone, alone]
    assert alone[0] != alone[1]


def test_an_interrupted_run_goes_on_with_the_same_tokens(ask, llama, monkeypatch):
    target, params = Target(str(llama), batch_size=2), {"max_new_tokens": 4}
    expected = [row["token_ids"] for row in ask(target, "hf", PROMPTS, params)]
    forward, turns = transformers.LlamaModel.forward, iter(range(99))

    def interrupted(*arguments, **named):
        if next(turns) == 6:
            raise KeyboardInterrupt
        return forward(*arguments, **named)

    monkeypatch.setattr(transformers.LlamaModel, "forward", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ask(target, "hf", PROMPTS, params, output="a.ndjson")
    rows = ask(target, "hf", PROMPTS, params, output="a.ndjson")
    assert [row["token_ids"] for row in rows] == expected
    assert len({row["run"]["id"] for row in rows}) == 2


def test_onednn_gives_the_tokens_of_torchs_own_products(ask, llama, monkeypatch):
    def tokens(maker):
        monkeypatch.setattr("crossvet_runtimes.transformers.kernels.cpu_description", lambda: maker)
        return [row["token_ids"] for row in ask(llama, "hf", PROMPTS, {"max_new_tokens": 8})]

    assert tokens("AuthenticAMD") == tokens("GenuineIntel") == tokens("another maker")
