"""Claims and checks that several runtimes share."""

import re
from collections.abc import Collection

from crossvet.decoding.ledger import Support, approximated, emulated
from crossvet.decoding.params import Params
from crossvet.engine.protocol import Target
from crossvet.errors import InputError, suggest

DTYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}


def core_claims(params: Params) -> dict[str, Support]:
    """The keys that crossvet itself carries for any engine that reports each token."""
    stop = (
        approximated("cut from each beam after the search, which scores the text past the stop too")
        if params.beams
        else emulated("crossvet watches each token")
    )
    return {
        "stop": stop,
        "stop_seqs": stop,
        "chat_template_kwargs": emulated("crossvet applies the chat template"),
        "beam_length": approximated("beams run to the end of the answer"),
    }


def check_quant(target: Target, runtime: str, known: Collection[str]) -> None:
    if target.quant and target.quant not in known:
        raise InputError(
            f"{runtime} has no --quant {target.quant}. {suggest(target.quant, [*known, *DTYPES])}"
        )


def choose_device(target: Target, gpu_count: int) -> tuple[str, int]:
    """`cpu` or `cuda`, and the device's number."""
    if target.device is None:
        return ("cuda" if gpu_count else "cpu"), 0
    if not (match := re.fullmatch(r"(cpu)|cuda(?::(\d+))?", target.device)):
        raise InputError(f"Unknown --device {target.device}. Give cpu, cuda or cuda:N.")
    if match[1]:
        return "cpu", 0
    index = int(match[2] or 0)
    if index >= gpu_count:
        raise InputError(f"--device {target.device}: the engine sees {gpu_count} GPUs. Try --device cpu.")
    return "cuda", index
