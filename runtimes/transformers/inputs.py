"""Lays a batch's prompts and outputs out as a transformers model takes them."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutput

from crossvet.decoding.beams import Tokens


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
