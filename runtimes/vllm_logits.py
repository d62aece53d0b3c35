"""A logits processor for the keys that vLLM lacks or applies in another order."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import torch
from vllm.v1.sample.logits_processor import AdapterLogitsProcessor

from crossvet.decoding.params import Params
from crossvet.decoding.penalties import banned_by_ngrams, deductions, repeated

from .vllm import processor_keys


class CrossvetLogits(AdapterLogitsProcessor):  # type: ignore[misc]
    def is_argmax_invariant(self) -> bool:
        return False

    def new_req_logits_processor(self, sampling: Any) -> Callable[..., torch.Tensor] | None:
        if not (given := (sampling.extra_args or {}).get("crossvet")):
            return None
        params = Params.model_validate(given)
        return partial(_process, params, processor_keys(params))


def _process(
    params: Params, keys: Collection[str], prompt: list[int], output: list[int], logits: torch.Tensor
) -> torch.Tensor:
    tokens = prompt + output
    if "repetition_penalty" in keys:
        seen, penalty = list(repeated(params, tokens)), params.repetition_penalty
        logits[seen] = torch.where(logits[seen] > 0, logits[seen] / penalty, logits[seen] * penalty)
    logits[list(banned_by_ngrams(params, tokens))] = -torch.inf
    if "temperature" not in keys:
        return logits

    taken = deductions(params, output)
    logits[list(taken)] -= logits.new_tensor(list(taken.values()))
    best = (logits / params.temperature).topk(
        min(params.top_k, len(logits)) if params.top_k > 0 else len(logits)
    )
    shares = best.values.softmax(dim=0)
    kept = shares >= params.min_p * shares[0]
    if params.top_p < 1:
        kept &= shares.cumsum(dim=0) - shares < params.top_p
    return torch.full_like(logits, -torch.inf).index_copy_(0, best.indices[kept], best.values[kept])
