"""Where llama-server puts a model's layers. It does not say, so crossvet tells it and keeps the record."""

import os
from collections.abc import Sequence

# Left alone, it moves whatever does not fit to the CPU.
ALL_ON_GPU = ("--fit", "off", "--gpu-layers", "all")
SPLIT_DEVICE = "gpu+cpu"

_LAYER_FLAGS = ("-ngl", "--gpu-layers", "--n-gpu-layers")
_TENSOR_FLAGS = ("-ot", "--override-tensor", "-cmoe", "--cpu-moe", "-ncmoe", "--n-cpu-moe")


def chosen_device(arguments: Sequence[str], layers: int) -> str | None:
    """The device that the user's own arguments come to, or None if they leave it to crossvet."""
    after = dict(zip(arguments, [*arguments[1:], ""], strict=False))
    given = [value for flag, value in after.items() if flag in _LAYER_FLAGS]
    count = given[-1] if given else os.environ.get("LLAMA_ARG_N_GPU_LAYERS", "auto")
    if count == "0" or "none" in (after.get("--device"), after.get("-dev")):
        return "cpu"
    if not after.keys().isdisjoint(_TENSOR_FLAGS) or (count.isdecimal() and int(count) <= layers):
        return SPLIT_DEVICE  # the output counts as one more layer
    if count != "auto":
        return "gpu"
    return SPLIT_DEVICE if given or "on" in (after.get("--fit"), after.get("-fit")) else None
