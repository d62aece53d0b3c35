"""llama-server's sampling fields, which its own API and its OpenAI one share."""

from typing import Any

from crossvet.decoding.ledger import Support, approximated, native, unsupported
from crossvet.plugin import Params, VersionRange

TESTED = VersionRange("9222", "9222", commit="3c585b3")  # conda-forge's builds all call themselves 1
_WHOLE_CONTEXT = 1 << 20  # newer builds refuse -1


def uses_mirostat(params: Params) -> bool:
    return params.samples and params.mirostat > 0


def neutral(params: Params) -> dict[str, Any]:
    """Left alone, the server samples at 0.8 with top-k, top-p and min-p on, and applies temperature last."""
    penalises = params.penalises_repeats or params.presence_penalty or params.frequency_penalty
    return {
        "samplers": ["penalties", "temperature", "top_k", "top_p", "min_p"],
        "temperature": float(params.samples),
        "dynatemp_range": 0.0,
        "top_k": 0,
        "top_p": 1.0,
        "min_p": 0.0,
        "repeat_penalty": 1.0,
        "repeat_last_n": _WHOLE_CONTEXT if penalises else 0,
        "presence_penalty": 0.0,
        "frequency_penalty": 0.0,
        "mirostat": 0,
        "mirostat_eta": params.mirostat_lr,
        "mirostat_tau": params.mirostat_ent,
        "ignore_eos": False,
    }


def claims(params: Params) -> dict[str, Support]:
    greedy = native(temperature=0.0)
    counts_prompt = "llama-server counts the prompt too, within repeat_last_n"
    supports = {
        "do_sample": native("it samples at any temperature above 0") if params.samples else greedy,
        "temperature": native(temperature=params.temperature),
        "top_k": native(top_k=max(params.top_k, 0)) if params.samples else greedy,
        "top_p": native(top_p=params.top_p),
        "min_p": native(min_p=params.min_p),
        "repetition_penalty": native(repeat_penalty=params.repetition_penalty),
        "repeat_last_n": native(
            repeat_last_n=_WHOLE_CONTEXT if params.repeat_last_n < 0 else params.repeat_last_n
        ),
        "presence_penalty": approximated(counts_prompt, presence_penalty=params.presence_penalty),
        "frequency_penalty": approximated(counts_prompt, frequency_penalty=params.frequency_penalty),
        "mirostat": native(mirostat=params.mirostat),
        "mirostat-lr": native(mirostat_eta=params.mirostat_lr),
        "mirostat-ent": native(mirostat_tau=params.mirostat_ent),
        "num_beams": unsupported("llama-server has no beams"),
    }
    if uses_mirostat(params):
        supports |= dict.fromkeys(("top_k", "top_p", "min_p"), Support("inert", "Mirostat takes its place"))
        supports |= dict.fromkeys(
            ("repetition_penalty", "repeat_last_n", "presence_penalty", "frequency_penalty"),
            approximated("llama.cpp applies no penalty under Mirostat"),
        )
    return supports
