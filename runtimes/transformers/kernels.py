"""Changes, for one pass, the code by which a model attends and multiplies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from crossvet.engine.machine import cpu_description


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


def slow_layers(model: Any) -> list[torch.nn.Linear]:
    """torch multiplies float32 with MKL, which on AMD's processors is far slower than its oneDNN."""
    if "AuthenticAMD" not in cpu_description() or not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return []
    plain = (each for each in model.modules() if type(each) is torch.nn.Linear)
    return [
        layer
        for layer in plain
        if type(layer.weight) is torch.nn.Parameter
        and layer.weight.is_cpu
        and layer.weight.dtype == torch.float32
        and "forward" not in vars(layer)
    ]


@contextmanager
def faster_products(layers: Sequence[torch.nn.Linear]) -> Iterator[None]:
    for layer in layers:
        vars(layer)["forward"] = partial(_by_onednn, layer)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]


def _by_onednn(layer: torch.nn.Linear, states: torch.Tensor) -> Any:
    return torch.ops.mkldnn._linear_pointwise(states, layer.weight, layer.bias, "none", [], "")
