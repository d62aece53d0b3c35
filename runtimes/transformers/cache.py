"""A key-value cache that grows in place."""

from typing import Any

import torch
import transformers

_SPARE_TOKENS = 64
# When `generate` goes on from a cache, the first two spread the one new token over the whole attention mask.
# The others keep state that the cache does not reorder.
_CANNOT_GO_ON = ("mamba", "falcon_mamba", "rwkv", "recurrent_gemma")


class _RoomyLayer(transformers.DynamicLayer):  # type: ignore[misc]
    """`DynamicLayer` copies all of itself for each token, which on a CPU can double the time."""

    def __init__(self, layer: Any) -> None:
        self.__dict__ = dict(vars(layer))
        self.keys: torch.Tensor = layer.keys
        self.values: torch.Tensor = layer.values
        self._rooms: list[torch.Tensor] = []

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, ...]:
        held = [self.keys, self.values]
        length = held[0].shape[-2]
        needed = length + keys.shape[-2]
        if not self._rooms or self._rooms[0].shape[-2] < needed:
            self._rooms = [
                old.new_empty(*old.shape[:-2], needed + _SPARE_TOKENS, old.shape[-1]) for old in held
            ]
            for room, old in zip(self._rooms, held, strict=True):
                room[..., :length, :] = old
        for room, new in zip(self._rooms, (keys, values), strict=True):
            room[..., length:needed, :] = new
        states = tuple(room[..., :needed, :] for room in self._rooms)
        self.keys, self.values = states
        return states

    def reorder_cache(self, rows: torch.Tensor) -> None:
        """In place, so that dropping a row needs no second copy of the cache."""
        if not self._rooms:
            super().reorder_cache(rows)
            return
        length = self.get_seq_length()
        for position, row in enumerate(rows.tolist()):
            for room in self._rooms if position != row else ():
                room[position, ..., :length, :] = room[row, ..., :length, :]
        self._rooms = [room[: len(rows)] for room in self._rooms]
        self.keys, self.values = (room[..., :length, :] for room in self._rooms)


def keep_rows(cache: Any, rows: list[int], model_type: str) -> Any:
    """The cache for these rows alone, which must be in ascending order.

    None if `generate` cannot go on from it. The model then reads its text again.
    """
    if model_type in _CANNOT_GO_ON:
        return None
    if type(cache) is not transformers.DynamicCache:
        return follow_beams(cache, rows)
    cache.layers[:] = [
        _RoomyLayer(layer) if type(layer) is transformers.DynamicLayer and layer.get_seq_length() else layer
        for layer in cache.layers
    ]
    cache.reorder_cache(torch.tensor(rows))
    return cache


def follow_beams(cache: Any, parents: list[int]) -> Any:
    """The cache with a row for each of these. None for a model's own kind, which may hold other state."""
    if type(cache) not in (transformers.DynamicCache, transformers.EncoderDecoderCache):
        return None
    cache.reorder_cache(torch.tensor(parents))
    return cache
