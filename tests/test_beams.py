import random

import pytest
import torch

from crossvet import load_params
from crossvet.decoding.beams import BeamSearch
from tiny_models import TEXT, load, plain_transformers


@pytest.mark.parametrize(
    "keys",
    [{"length_penalty": 1.0}, {"length_penalty": 0.0}, {"length_penalty": 2.0, "repetition_penalty": 1.3}],
)
def test_the_search_ends_where_that_of_transformers_does(llama, keys):
    network, tokenizer = load(llama)
    keys = {"num_beams": 3, "num_return_sequences": 3, "max_new_tokens": 40, **keys}
    chance = random.Random(0)
    for prompt in (" ".join(chance.choices(TEXT.split(), k=4)) for _ in range(12)):
        search = BeamSearch(tokenizer.encode(prompt), 40, load_params(keys), [2])
        while queries := search.queries:
            rows = network(torch.tensor([query.tokens for query in queries])).logits[:, -1].log_softmax(-1)
            best = (row.topk(query.count) for row, query in zip(rows, queries, strict=True))
            search.advance(
                [dict(zip(top.indices.tolist(), top.values.tolist(), strict=True)) for top in best]
            )
        found = [[token for token in beam if token != 2] for beam in search.best]
        assert found == plain_transformers(llama, prompt, **keys)
