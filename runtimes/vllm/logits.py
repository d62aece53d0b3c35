"""A logits processor for the keys that vLLM lacks or applies in another order."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import torch
from vllm.v1.sample.logits_processor import AdapterLogitsProcessor
from vllm.v1.worker.gpu.sample.logits_processor.interface import LogitsProcessor

from crossvet.decoding.penalties import banned_by_ngrams, deductions, repeated
from crossvet.plugin import Params

from .fields import processor_keys

_RequestProcessor = Callable[[list[int], list[int], torch.Tensor], torch.Tensor]


class CrossvetLogits(AdapterLogitsProcessor, LogitsProcessor):  # type: ignore[misc]
    """vLLM has two model runners, each with its own interface, and chooses one only as it starts.

    This class passes the check of either, and makes the processor that suits the caller's arguments.
    """

    def __new__(cls, config: Any, *arguments: Any) -> Any:
        return _ForRunnerV2(config, *arguments) if len(arguments) == 1 else _ForRunnerV1(config, *arguments)


class _ForRunnerV1(AdapterLogitsProcessor):  # type: ignore[misc]
    def is_argmax_invariant(self) -> bool:
        return False

    def new_req_logits_processor(self, sampling: Any) -> _RequestProcessor | None:
        return _processor_for(sampling)


class _ForRunnerV2(LogitsProcessor):  # type: ignore[misc]
    def __init__(self, config: Any, requests: Any) -> None:
        self._requests = requests
        self._by_slot: dict[int, _RequestProcessor | None] = {}

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        self._by_slot[req_idx] = _processor_for(sampling_params)
        return self._by_slot[req_idx] is not None

    def apply(self, logits: torch.Tensor, ctx: Any) -> torch.Tensor:
        columns = (ctx.expanded_idx_mapping, ctx.pos, ctx.expanded_local_pos)
        fed = ctx.input_ids.tolist()
        for row, (slot, position, drafted) in enumerate(
            zip(*(each.tolist() for each in columns), strict=True)
        ):
            if process := self._by_slot.get(slot):
                # Under speculative decoding a request has a further row for each token that is only a draft.
                tokens = self._requests.all_token_ids.gpu[slot, : position + 1 - drafted].tolist()
                tokens += fed[row + 1 - drafted : row + 1]
                split = int(self._requests.prompt_len.np[slot])
                logits[row] = process(tokens[:split], tokens[split:], logits[row])
        return logits


def _processor_for(sampling: Any) -> _RequestProcessor | None:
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
        taken = deductions(params, output)
        logits[list(taken)] -= logits.new_tensor(list(taken.values()))
    logits[list(banned_by_ngrams(params, tokens))] = -torch.inf
    if "temperature" not in keys:
        return logits

    best = (logits / params.temperature).topk(
        min(params.top_k, len(logits)) if params.top_k > 0 else len(logits)
    )
    shares = best.values.softmax(dim=0)
    kept = shares >= params.min_p * shares[0]
    if params.top_p < 1:
        kept &= shares.cumsum(dim=0) - shares < params.top_p
    return torch.full_like(logits, -torch.inf).index_copy_(0, best.indices[kept], best.values[kept])
