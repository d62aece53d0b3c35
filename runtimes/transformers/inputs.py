"""Lays a batch out as a transformers model takes it, and says which prompts may share one."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutput

from crossvet.decoding.beams import Tokens
from crossvet.plugin import Request

# Their state takes in the padding, whatever the mask says.
_READ_PADDING = ("rwkv", "minimax", "recurrent_gemma")
RESCALED_ROPE = ("longrope", "dynamic")


def positions_in(mask: torch.Tensor) -> torch.Tensor:
    """Each token's place in its row, not counting the padding before it."""
    return (mask.cumsum(dim=-1) - 1).clamp(min=0)


class DecoderLayout:
    """Each prompt is padded on the left, and its output follows in the same row."""

    ids_name = "input_ids"

    def __init__(self, model: Any, prompts: Iterable[Tokens]) -> None:
        self._device = model.device
        # Left to place the tokens itself, Qwen-VL keeps an offset for each row, even after rows have left.
        self._gives_positions = hasattr(model.base_model, "rope_deltas")
        self.width = max(map(len, prompts))
        """The column where outputs start."""

    def start(self, prompt: Tokens) -> int:
        """The first column that the penalties count."""
        return self.width - len(prompt)

    def inputs(self, prompts: Sequence[Tokens], outputs: Sequence[Sequence[int]]) -> dict[str, Any]:
        ids, mask = [], []
        for prompt, output in zip(prompts, outputs, strict=True):
            padding = self.start(prompt)
            ids.append([prompt[0]] * padding + [*prompt, *output])
            mask.append([0] * padding + [1] * (len(prompt) + len(output)))
        inputs = {
            "input_ids": torch.tensor(ids, device=self._device),
            "attention_mask": torch.tensor(mask, device=self._device),
        }
        if self._gives_positions:
            inputs["position_ids"] = positions_in(inputs["attention_mask"])
        return inputs


class EncoderDecoderLayout:
    """The encoder reads each prompt once, padded on the right. Outputs follow the decoder's start token."""

    ids_name = "decoder_input_ids"
    width = 1

    def __init__(self, model: Any, prompts: Iterable[Tokens]) -> None:
        self._rows = {prompt: row for row, prompt in enumerate(dict.fromkeys(prompts))}
        self._first = model.generation_config.decoder_start_token_id
        longest = max(map(len, self._rows))
        ids = [[*prompt, *[prompt[-1]] * (longest - len(prompt))] for prompt in self._rows]
        mask = [[int(column < len(prompt)) for column in range(longest)] for prompt in self._rows]
        self._mask = torch.tensor(mask, device=model.device)
        with torch.no_grad():
            self._states = model.get_encoder()(
                input_ids=torch.tensor(ids, device=model.device), attention_mask=self._mask
            ).last_hidden_state

    def start(self, prompt: Tokens) -> int:
        return self.width

    def inputs(self, prompts: Sequence[Tokens], outputs: Sequence[Sequence[int]]) -> dict[str, Any]:
        rows = [self._rows[prompt] for prompt in prompts]
        ids = torch.tensor([[self._first, *output] for output in outputs], device=self._mask.device)
        return {
            "encoder_outputs": BaseModelOutput(last_hidden_state=self._states[rows]),
            "attention_mask": self._mask[rows],
            "decoder_input_ids": ids,
            # Without it, `generate` takes all the ids for new ones, and adds them to the cache again.
            "decoder_attention_mask": torch.ones_like(ids),
        }


Layout = DecoderLayout | EncoderDecoderLayout


def layout_of(model: Any, prompts: Iterable[Tokens]) -> Layout:
    return (EncoderDecoderLayout if model.config.is_encoder_decoder else DecoderLayout)(model, prompts)


def batch_groups(config: Any, requests: Sequence[Request]) -> Callable[[Request], Hashable]:
    """For models whose answers would otherwise depend on their batch."""
    config = config.get_text_config()
    if config.model_type in _READ_PADDING:
        return lambda request: len(request.token_ids)
    return _rope_groups(config, requests)


def _rope_groups(config: Any, requests: Sequence[Request]) -> Callable[[Request], Hashable]:
    """Phi-3 and others rescale every position once the longest row of a batch passes a length.

    So prompts share a batch only if they pass it at the same step, or never.
    """
    rope = getattr(config, "rope_parameters", None) or {}
    kind = rope.get("rope_type")
    if kind not in RESCALED_ROPE:
        return lambda _: None
    limit = rope["original_max_position_embeddings"] if kind == "longrope" else config.max_position_embeddings
    most_new = max((request.max_new_tokens for request in requests), default=0)

    def group(request: Request) -> Hashable:
        if request.continuations:
            longest = max(len(each.context) + len(each.tokens) for each in request.continuations)
            return request if longest > limit else "short"
        length = len(request.token_ids)
        if length + most_new <= limit:
            return "short"
        return "long" if length > limit and kind == "longrope" else length

    return group
