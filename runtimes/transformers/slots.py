"""Attention for many texts whose new tokens lie in one row, so that the model never reads padding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import psutil
import torch
import transformers
from transformers.integrations.sdpa_attention import sdpa_attention_forward

ATTENTION = "crossvet_slots"
_SPARE_TOKENS = 64
_CPU_CALL_BYTES, _GPU_CALL_BYTES = 2**19, 2**25  # reading this much takes about as long as one more call


@dataclass(frozen=True)
class Arrival:
    """A prompt of `length` tokens, whose first `known` are those of the text in the slot `source`."""

    slot: int
    length: int
    source: int
    known: int


class Slots:
    """Each layer's keys and values, with a row for each text."""

    def __init__(self) -> None:
        self._layers: dict[object, list[torch.Tensor]] = {}

    def move(self, source: int, target: int) -> None:
        for stores in self._layers.values():
            for store in stores:
                store[target] = store[source]

    def of(self, layer: object, like: Sequence[torch.Tensor], rows: int, width: int) -> list[torch.Tensor]:
        held = self._layers.get(layer, [])
        if not held or held[0].shape[2] < width:
            self._layers[layer] = grown = [_zeros(each, rows, width + _SPARE_TOKENS) for each in like]
            for new, old in zip(grown, held, strict=False):
                new[:, :, : old.shape[2]] = old[:rows]
        return self._layers[layer]


def _zeros(like: torch.Tensor, rows: int, width: int) -> torch.Tensor:
    """A mask does not hide a NaN, so the unused columns cannot be left as they come."""
    store = like.new_empty(rows, like.shape[1], width, like.shape[3])
    # Linux grants more memory than it has, and then kills the process that uses it.
    if store.is_cpu and 4 * store.nbytes > psutil.virtual_memory().available:
        raise MemoryError
    return store.zero_()


class Step:
    """One pass: a token for each of the texts in the first slots, and then the rest of each arrival.

    `lengths` are those texts', with that token. `rows` is how many slots this and later steps can need.
    """

    def __init__(
        self, slots: Slots, rows: int, lengths: list[int], arrivals: list[Arrival], device: torch.device
    ) -> None:
        self._slots, self._rows, self._lengths, self._arrivals = slots, rows, lengths, arrivals
        self._width = max(lengths + [each.length for each in arrivals])
        self._columns = torch.arange(self._width, device=device)
        positions = [length - 1 for length in lengths]
        positions += (position for each in arrivals for position in range(each.known, each.length))
        self.positions = torch.tensor(positions, device=device)
        self._column_bytes = 0

    def attend(
        self, layer: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scaling: float | None
    ) -> torch.Tensor:
        """Takes tensors of one row, by head and then by token. Gives one by token and then by head."""
        stores = self._slots.of(layer, (key, value), self._rows, self._width)
        self._column_bytes = key[:, :, 0].nbytes + value[:, :, 0].nbytes
        start, outputs = len(self._lengths), []

        def read(queries: torch.Tensor, slots: slice, width: int, mask: torch.Tensor | None) -> None:
            keys, values = (store[slots, :, :width] for store in stores)
            output, _ = sdpa_attention_forward(layer, queries, keys, values, mask, scaling=scaling)
            outputs.append(output.flatten(0, 1))

        for store, new in zip(stores, (key, value), strict=True):
            store[self._going_on, :, self.positions[:start]] = new[0, :, :start].transpose(0, 1)
        for slots, mask in self._spans:
            read(query[:, :, slots].transpose(0, 2), slots, mask.shape[-1], mask)
        for each, seen in zip(self._arrivals, self._arrival_masks, strict=True):
            own = slice(start, start := start + each.length - each.known)
            for store, new in zip(stores, (key, value), strict=True):
                if each.source != each.slot:
                    store[each.slot, :, : each.known] = store[each.source, :, : each.known]
                store[each.slot, :, each.known : each.length] = new[0, :, own]
                store[each.slot, :, each.length :] = 0  # the text before may have overflowed
            read(query[:, :, own], slice(each.slot, each.slot + 1), each.length, seen)
        return torch.cat(outputs)[None]

    @cached_property
    def _going_on(self) -> torch.Tensor:
        return torch.arange(len(self._lengths), device=self.positions.device)

    @cached_property
    def _spans(self) -> list[tuple[slice, torch.Tensor]]:
        allowed = (_CPU_CALL_BYTES if self.positions.is_cpu else _GPU_CALL_BYTES) // self._column_bytes
        return [
            (slots, self._columns[: max(self._lengths[slots])] <= self.positions[slots, None, None, None])
            for slots in _of_like_length(self._lengths, allowed)
        ]

    @cached_property
    def _arrival_masks(self) -> list[torch.Tensor | None]:
        """Without a mask attention is causal, which is right only from the first token on."""
        return [
            self._columns[: each.length] <= self._columns[None, None, each.known : each.length, None]
            if each.known
            else None
            for each in self._arrivals
        ]


def _of_like_length(lengths: Sequence[int], allowed: int) -> Iterator[slice]:
    """Runs of neighbours. One ends where the next text would bring more than `allowed` masked columns."""
    start = width = 0
    for slot, length in enumerate(lengths):
        if max(width - length, (length - width) * (slot - start)) > allowed:
            yield slice(start, slot)
            start, width = slot, 0
        width = max(width, length)
    if lengths:
        yield slice(start, len(lengths))


def _attention(
    layer: Any, *states: torch.Tensor, step: Step, scaling: float | None = None, **_: object
) -> tuple[torch.Tensor, None]:
    query, key, value, _no_mask = states
    return step.attend(layer, query, key, value, scaling), None


transformers.AttentionInterface.register(ATTENTION, _attention)
