"""Changes, for one pass, the code by which a model attends and multiplies."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from crossvet.engine.machine import cpu_description

# torch multiplies float32 with MKL. From this many rows on, its oneDNN is faster on that maker's processors.
_ONEDNN_FROM_ROWS = {"AuthenticAMD": 1, "GenuineIntel": 4}


@contextmanager
def attention_by(parts: Sequence[Any], implementation: str) -> Iterator[None]:
    before = [part.config._attn_implementation for part in parts]
    for part in parts:
        part.config._attn_implementation = implementation
    try:
        yield
    finally:
        for part, own in zip(parts, before, strict=True):
            part.config._attn_implementation = own


def slow_layers(model: Any) -> dict[torch.nn.Linear, int]:
    """The layers that oneDNN can speed up, each with the fewest rows for which it does."""
    cpu = cpu_description()
    fewest = next((rows for maker, rows in _ONEDNN_FROM_ROWS.items() if maker in cpu), None)
    if not fewest or not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return {}
    plain = (each for each in model.modules() if type(each) is torch.nn.Linear)
    return {
        layer: fewest
        for layer in plain
        if type(layer.weight) is torch.nn.Parameter
        and layer.weight.is_cpu
        and layer.weight.dtype == torch.float32
        and "forward" not in vars(layer)
    }


@contextmanager
def faster_products(layers: Mapping[torch.nn.Linear, int]) -> Iterator[None]:
    for layer, fewest_rows in layers.items():
        vars(layer)["forward"] = partial(_product, layer, fewest_rows)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]


def _product(layer: torch.nn.Linear, fewest_rows: int, states: torch.Tensor) -> Any:
    if states.shape[:-1].numel() < fewest_rows:
        return torch.nn.Linear.forward(layer, states)
    return torch.ops.mkldnn._linear_pointwise(states, layer.weight, layer.bias, "none", [], "")
