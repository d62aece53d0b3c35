import pytest
import torch
import transformers

from crossvet import Target
from tiny_models import PROMPTS, load, plain_transformers


def step_by_step(model, prompt, adjust, count):
    network, tokenizer = load(model)
    ids = tokenizer.encode(prompt)
    new = []
    while len(new) < count:
        logits = network(torch.tensor([ids + new])).logits[0, -1].detach()
        adjust(logits, ids, new)
        if (token := int(logits.argmax())) == 2:
            break
        new.append(token)
    return new


def test_the_penalty_window_is_the_last_n_tokens(ask, llama):
    def adjust(logits, prompt, new):
        for token in set((prompt + new)[-8:]):
            logits[token] *= 1 / 3 if logits[token] > 0 else 3

    rows = ask(llama, "hf", PROMPTS, {"repetition_penalty": 3, "repeat_last_n": 8, "max_new_tokens": 30})
    assert [row["token_ids"] for row in rows] == [step_by_step(llama, p, adjust, 30) for p in PROMPTS]
    assert rows[0]["runtime"] == "transformers"


def test_presence_and_frequency_count_the_output_only(ask, llama):
    def adjust(logits, prompt, new):
        for token in set(new):
            logits[token] -= -1.5 + 0.6 * new.count(token)

    rows = ask(
        llama, "hf", PROMPTS, {"presence_penalty": -1.5, "frequency_penalty": 0.6, "max_new_tokens": 30}
    )
    assert [row["token_ids"] for row in rows] == [step_by_step(llama, p, adjust, 30) for p in PROMPTS]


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
