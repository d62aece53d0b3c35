"""On a GPU vLLM uses Model Runner V2. Its kernels need one, but its loader and interface do not."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
import vllm
from vllm.v1.worker.gpu.sample.logits_processor import interface, loader

from crossvet import load_params
from crossvet.conformance.reference import Reference

PROCESSOR = "crossvet_runtimes.vllm.logits:CrossvetLogits"
PROMPT, OUTPUT = [1, 40, 41, 42, 40, 41], [43, 43, 40, 41]


@pytest.mark.parametrize(
    "keys",
    [
        {"no_repeat_ngram_size": 3},
        {"repetition_penalty": 2, "repeat_last_n": 5, "presence_penalty": 1, "frequency_penalty": 0.5},
    ],
    ids=str,
)
def test_its_loader_takes_the_processor_which_then_gives_the_references_logits(llama, keys):
    params = load_params(keys)
    history = torch.zeros(3, 32, dtype=torch.int32)
    history[2, :9] = torch.tensor((PROMPT + OUTPUT)[:9])  # the last token is only a draft
    states = SimpleNamespace(
        device=torch.device("cpu"),
        max_num_reqs=3,
        vocab_size=160,
        all_token_ids=SimpleNamespace(gpu=history),
        prefill_len=None,
        total_len=None,
        prompt_len=SimpleNamespace(np=np.array([1, 0, len(PROMPT)])),
    )
    (processor,) = loader.build_custom_logits_processors(None, states, False, [PROCESSOR])
    ours = vllm.SamplingParams(extra_args={"crossvet": params.given})
    loader.build_custom_logits_processors_params_validator([PROCESSOR])(ours)
    # A slot is used again by a request that needs no processor.
    added = [
        processor.add_request(slot, each) for slot, each in ((0, ours), (2, ours), (0, vllm.SamplingParams()))
    ]
    assert added == [True, True, False]

    context = interface.LogitsContext(
        expanded_idx_mapping=torch.tensor([2, 2, 0]),
        idx_mapping=torch.tensor([2, 0]),
        idx_mapping_np=np.array([2, 0]),
        expanded_local_pos=torch.tensor([0, 1, 0]),
        input_ids=torch.tensor([*OUTPUT[-2:], 1]),
        pos=torch.tensor([8, 9, 0]),
        seq_lens_upper_bound_np=np.array([10, 1]),
    )
    logits = torch.randn(3, 160, generator=torch.Generator().manual_seed(0))
    penalised = Reference(llama)._penalised
    expected = [penalised(logits[row].clone(), PROMPT, OUTPUT[: 3 + row], params) for row in (0, 1)]
    assert not torch.equal(expected[1], logits[1])
    torch.testing.assert_close(processor.apply(logits.clone(), context), torch.stack([*expected, logits[2]]))
