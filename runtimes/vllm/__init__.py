"""vLLM, in process."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from crossvet.decoding.ledger import Ledger, Support, emulated, native
from crossvet.decoding.params import Params
from crossvet.engine.beam_search import search_claims
from crossvet.engine.common import core_claims
from crossvet.engine.findings import Finding, package_finding
from crossvet.engine.protocol import Engine, Target
from crossvet.engine.registry import require
from crossvet.engine.versions import VersionRange

PENALTIES = ("repetition_penalty", "repeat_last_n", "presence_penalty", "frequency_penalty")
COLDEST, HOTTEST = 0.01, 2.0  # vLLM raises a lower temperature to this, and refuses a higher


class VllmRuntime:
    name = "vllm"
    tested_versions: Mapping[str, VersionRange] = {"vllm": VersionRange("0.32", "0.32")}
    can_score = True
    resumable_info = ("gpu_memory_utilization", "max_num_seqs", "max_num_batched_tokens")
    options: Collection[str] = (
        *("revision", "tokenizer", "adapter", "dtype", "quant", "gpusplit", "context", "batch_size", "info"),
        *("device", "trust_remote_code"),
    )

    def translate(self, params: Params, target: Target) -> Mapping[str, Support]:
        claims = {
            **core_claims(params),
            **sampling_claims(params),
            "max_new_tokens": native(max_tokens=params.max_new_tokens),
            "seed": native("each request has its own, so an answer repeats alone in float32"),
        }
        if params.beams:
            return claims | search_claims(
                params, "vLLM's own counts the prompt in a beam's length and has no groups or penalties"
            )
        in_processor = emulated("by crossvet's logits processor")
        return claims | dict.fromkeys(processor_keys(params), in_processor)

    def open(self, target: Target, ledgers: Sequence[Ledger]) -> Engine:
        require("vllm", "vllm")
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")  # it logs to stdout
        if os.environ.keys().isdisjoint(("VLLM_LOGGING_LEVEL", "VLLM_CONFIGURE_LOGGING")):
            os.environ.setdefault("VLLM_LOGGING_CONFIG_PATH", str(Path(__file__).with_name("logging.json")))
        from .engine import VllmEngine

        return VllmEngine(target, ledgers)

    def diagnose(self) -> Iterator[Finding]:
        yield package_finding("vllm", "vllm")


def sampling_claims(params: Params) -> dict[str, Support]:
    """The fields that vLLM takes both in process and as a server."""
    greedy = native(temperature=0.0)
    return {
        "min_new_tokens": native(min_tokens=params.min_new_tokens),
        "do_sample": native("vLLM samples at any temperature above 0") if params.samples else greedy,
        "temperature": native(temperature=params.temperature) if params.samples else greedy,
        "top_k": native(top_k=max(params.top_k, 0)) if params.samples else greedy,
        "top_p": native(top_p=params.top_p),
        "min_p": native(min_p=params.min_p),
        "repetition_penalty": native(repetition_penalty=params.repetition_penalty),
        "presence_penalty": native(presence_penalty=params.presence_penalty),
        "frequency_penalty": native(frequency_penalty=params.frequency_penalty),
    }


def min_p_is_misplaced(params: Params) -> bool:
    """vLLM applies it first, which changes what top-p keeps."""
    return params.min_p > 0 and params.top_p < 1


def processor_keys(params: Params) -> list[str]:
    """The keys that vLLM would get wrong, with all that must come before them.

    A logits processor runs ahead of vLLM's own sampling. It runs before vLLM's own penalties in one model
    runner and after them in the other, so it takes either all of them or none.
    """
    if params.beams:
        return []
    keys = ["no_repeat_ngram_size"] if params.no_repeat_ngram_size else []
    if params.samples and (min_p_is_misplaced(params) or not COLDEST <= params.temperature <= HOTTEST):
        return [*keys, *PENALTIES, "temperature", "top_k", "top_p", "min_p"]
    if params.repeat_last_n >= 0 and params.repetition_penalty != 1:
        return [*keys, *PENALTIES]
    return keys
