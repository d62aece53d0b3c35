import pytest
import torch
import transformers

from crossvet import InputError, Target, load_params
from crossvet.conformance.reference import Reference
from tiny_models import PROMPTS, load, make_lora, plain_transformers


def test_the_alias_is_recorded_under_the_full_name(ask, llama):
    assert ask(llama, "hf", ["def"], {"max_new_tokens": 1})[0]["runtime"] == "transformers"


def test_an_adapter_gives_the_tokens_of_the_merged_model(ask, llama, tmp_path):
    adapter, merged = make_lora(llama, tmp_path)
    rows = ask(Target(str(llama), adapter=str(adapter)), "hf", PROMPTS, {"max_new_tokens": 12})
    expected = {
        model: [plain_transformers(model, p, max_new_tokens=12)[0] for p in PROMPTS]
        for model in (merged, llama)
    }
    assert [row["token_ids"] for row in rows] == expected[merged] != expected[llama]
    assert rows[0]["run"]["revision"].count("local-") == 2
    with pytest.raises(InputError, match="no adapter_config"):
        ask(Target(str(llama), adapter=str(merged)), "hf", PROMPTS, {})


@pytest.mark.parametrize("quant", ["int8", "nf4"])
def test_bitsandbytes_changes_the_weights_and_is_recorded(ask, llama, quant):
    rows = ask(Target(str(llama), quant=quant), "hf", PROMPTS, {"max_new_tokens": 40})
    assert rows[0]["run"]["dtype"].startswith(f"{quant}_")
    assert [row["token_ids"] for row in rows] != [
        plain_transformers(llama, p, max_new_tokens=40)[0] for p in PROMPTS
    ]


@pytest.mark.parametrize(
    ("split", "message"), [("half", "GiB to use on each GPU"), (",".join("1" * 99), "names 99 GPUs")]
)
def test_a_split_that_cannot_be_is_refused(ask, llama, split, message):
    with pytest.raises(InputError, match=message):
        ask(Target(str(llama), gpusplit=split), "hf", PROMPTS, {})


@pytest.mark.parametrize("attention", ["sdpa", "eager"], ids=["kept full", "by generate"])
def test_a_full_device_shrinks_the_batch_and_changes_no_answer(ask, llama, monkeypatch, attention):
    target = Target(str(llama), info={"attn_implementation": attention})
    params = {"temperature": 1, "max_new_tokens": 20, "stop": "zz"}
    expected = [row["answer"] for row in ask(target, "hf", PROMPTS, params)]
    forward, overflows = transformers.LlamaModel.forward, []

    def cramped(self, *, input_ids, position_ids, **named):
        # There is room to start a whole batch and not to finish it.
        if 2 < input_ids.numel() <= len(PROMPTS) and position_ids.max() > longest + 3:
            overflows.append(input_ids.numel())
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return forward(self, input_ids=input_ids, position_ids=position_ids, **named)

    monkeypatch.setattr(transformers.LlamaModel, "forward", cramped)
    longest = len(load(llama)[1].encode(PROMPTS[2]))
    assert [row["answer"] for row in ask(target, "hf", PROMPTS, params)] == expected
    assert overflows


@pytest.mark.parametrize(
    "keys", [{"repetition_penalty": 1.4}, {"no_repeat_ngram_size": 2}, {"length_penalty": 0.0}]
)
def test_beams_in_a_batch_match_beams_alone(ask, llama, keys):
    params = {"num_beams": 3, "max_new_tokens": 40, **keys}
    rows = ask(llama, "hf", PROMPTS, params)
    assert [row["token_ids"] for row in rows] == [plain_transformers(llama, p, **params)[0] for p in PROMPTS]
    assert {row["sample_kind"] for row in rows} == {"beam"}


def test_sampled_beams_follow_the_seed(ask, llama):
    params = {"num_beams": 2, "do_sample": True, "max_new_tokens": 10}
    first, again, other = (
        ask(llama, "hf", PROMPTS[:1], params | {"seed": s})[0]["answer"] for s in (1, 1, 2)
    )
    assert first == again != other


def test_bfloat16_is_recorded(ask, llama):
    (row,) = ask(Target(str(llama), quant="bf16"), "hf", ["def"], {"max_new_tokens": 2})
    assert row["run"]["dtype"] == "bfloat16"


@pytest.mark.parametrize(
    ("family", "shape"),
    [
        (
            "Mistral",
            {
                "sliding_window": 8,
                "num_attention_heads": 2,
                "num_key_value_heads": 1,
                "intermediate_size": 32,
            },
        ),
        ("Mamba", {}),
    ],
)
def test_rows_leave_other_kinds_of_cache_too(ask, llama, tmp_path, family, shape):
    tokenizer = load(llama)[1]
    config = getattr(transformers, f"{family}Config")(
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=2,
        initializer_range=0.3,
        eos_token_id=2,
        **shape,
    )
    torch.manual_seed(0)
    model = tmp_path / family
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(model)
    tokenizer.save_pretrained(model)
    prompts = [PROMPTS[0], PROMPTS[1], PROMPTS[3]]
    with pytest.warns(UserWarning, match="token limit"):
        rows = ask(Target(str(model), context=30), "hf", prompts, {})
    for prompt, row in zip(prompts, rows, strict=True):
        assert [row["token_ids"]] == plain_transformers(model, prompt, max_new_tokens=row["token_budget"])

    beams = {"num_beams": 2, "max_new_tokens": 12}
    rows = ask(model, "hf", prompts, beams | {"stop": "never"})  # a stop calls for crossvet's search
    assert [row["token_ids"] for row in rows] == [plain_transformers(model, p, **beams)[0] for p in prompts]

    covered = beams | {"coverage_penalty": "wu", "beta": 0.3}
    if family == "Mamba":
        with pytest.raises(InputError, match="no attention"):
            ask(model, "hf", prompts, covered)
    else:
        expected = [Reference(model).beams(prompt, load_params(covered))[0] for prompt in prompts]
        assert [row["token_ids"] for row in ask(model, "hf", prompts, covered)] == expected
