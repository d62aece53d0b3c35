"""Today's architectures on transformers."""

import random

import numpy as np
import pytest
import torch

from crossvet import Target
from crossvet.conformance.model import TEXT
from crossvet.plugin import Continuation
from model_families import CONFIGS, PROMPTS, make_family, slow_logits, slow_tokens
from reading import reader_of

pytestmark = pytest.mark.filterwarnings("ignore:The token limit")


@pytest.mark.parametrize("family", [family for family in CONFIGS if family != "phi3"])
def test_a_mixed_batch_gives_the_tokens_of_a_slow_reference(ask, llama, tmp_path, family):
    model = make_family(family, tmp_path / family, llama)
    expected = slow_tokens(family, model, PROMPTS, 12)
    # Stops make rows leave the batch at different steps.
    stops = [tokens[at : at + 2] for tokens, at in zip(expected, (2, 5), strict=False) if tokens[at:]] or [
        [0]
    ]
    rows = ask(model, "transformers", PROMPTS, {"max_new_tokens": 12, "stop_seqs": stops})
    assert len({len(row["token_ids"]) for row in rows}) > 1
    for row, tokens in zip(rows, expected, strict=True):
        assert row["token_ids"] == (tokens[: len(row["token_ids"])] if row["finish"] == "stop" else tokens)
    assert len({token for tokens in expected for token in tokens}) > 12


@pytest.mark.parametrize("family", CONFIGS)
def test_predictions_in_slices_are_the_logits_of_a_plain_pass(llama, tmp_path, family, monkeypatch):
    """Some families scale or cap their logits after the head."""
    monkeypatch.setattr("crossvet_runtimes.transformers.prediction._SLICE_LOGITS", 500)
    model = make_family(family, tmp_path / family, llama)
    text = Continuation(tuple(range(5, 11)), tuple(range(40, 48)))
    with reader_of(model) as reader:
        slices = list(reader.slices([text]))
    assert len(slices) > 1
    expected = slow_logits(family, model, text)
    assert np.concatenate([each.scores for each in slices]) == pytest.approx(expected, abs=2e-3)


def test_a_hybrid_model_reads_no_more_tokens_than_a_plain_one(ask, llama, tmp_path, monkeypatch):
    chance, read, embed = random.Random(0), [], torch.nn.Embedding.forward
    prompts = [" ".join(chance.choices(TEXT.split(), k=chance.randint(3, 18))) for _ in range(32)]
    monkeypatch.setattr(
        torch.nn.Embedding, "forward", lambda *each: read.append(each[1].numel()) or embed(*each)
    )
    counts = {}
    for family in ("qwen3", "qwen3_5", "lfm2"):
        read.clear()
        # Each answer runs to the end of the context, so both models write as many tokens.
        model = str(make_family(family, tmp_path / family, llama))
        # With eager attention the plain model goes through `generate` too.
        target = Target(model, tokenizer=str(llama), context=64, info={"attn_implementation": "eager"})
        rows = ask(target, "transformers", prompts, {"max_new_tokens": 64, "min_new_tokens": 64})
        assert len({row["completion_tokens"] for row in rows}) > 12
        counts[family] = sum(read)
    assert counts["qwen3"] == counts["qwen3_5"] == counts["lfm2"] > 0


@pytest.mark.parametrize("keys", [{}, {"num_beams": 2, "stop": "never"}], ids=str)
def test_phi_3_answers_do_not_depend_on_a_batch_that_passes_its_short_context(ask, llama, tmp_path, keys):
    model, params = make_family("phi3", tmp_path / "phi3", llama), {"max_new_tokens": 14, **keys}
    together, alone = (
        [row["token_ids"] for row in ask(Target(str(model), batch_size=size), "hf", PROMPTS, params)]
        for size in (32, 1)
    )
    assert together == alone
    assert keys or together == slow_tokens("phi3", model, PROMPTS, 14)
