"""Which fields each kind of OpenAI-compatible server takes, and what it does with them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from crossvet.decoding.ledger import Support, approximated, emulated, native, unsupported
from crossvet.decoding.params import Params

from . import llamacpp_fields, tensorrt_fields, vllm


@dataclass(frozen=True)
class Dialect:
    claims: Callable[[Params], Mapping[str, Support]]
    neutral: Callable[[Params], Mapping[str, Any]]
    """Sent for the keys that are absent, so that the server's defaults cannot leak in."""
    engine: str | None = None
    version_at: tuple[str, str] = ("/version", "version")
    """The path, beside `/v1`, and the field that hold that engine's version."""


def _temperature(params: Params) -> Support:
    if params.temperature > vllm.HOTTEST:
        return unsupported("this API takes no temperature above 2")
    return native(temperature=params.temperature)


def _openai_claims(params: Params) -> dict[str, Support]:
    lacking = unsupported(
        'the OpenAI API lacks it; if the server is vLLM or llama.cpp, say so in --info "dialect"'
    )
    return {
        **dict.fromkeys(("min_new_tokens", "min_p", "repetition_penalty", "repeat_last_n"), lacking),
        "chat_template_kwargs": lacking,
        "do_sample": native("it samples at any temperature above 0")
        if params.samples
        else native(temperature=0.0),
        "temperature": _temperature(params),
        "top_k": lacking if params.top_k > 1 else emulated("by temperature alone"),
        "top_p": native(top_p=params.top_p),
        "presence_penalty": native(presence_penalty=params.presence_penalty),
        "frequency_penalty": native(frequency_penalty=params.frequency_penalty),
        "reasoning_effort": native(reasoning_effort=params.reasoning_effort),
    }


def _openai_neutral(params: Params) -> dict[str, Any]:
    return {
        "temperature": float(params.samples),
        "top_p": 1.0,
        "presence_penalty": 0.0,
        "frequency_penalty": 0.0,
    }


def _vllm_claims(params: Params) -> dict[str, Support]:
    claims = vllm.sampling_claims(params) | {
        "temperature": _temperature(params),
        "repeat_last_n": approximated("vLLM has no window, so the whole context is penalised"),
        "chat_template_kwargs": native(chat_template_kwargs=params.chat_template_kwargs),
        "reasoning_effort": native(reasoning_effort=params.reasoning_effort),
    }
    if params.repeat_last_n == 0:
        claims["repeat_last_n"] = emulated("no penalty is sent")
    if vllm.min_p_is_misplaced(params):
        claims["min_p"] = approximated("vLLM applies it before top_p, not after", min_p=params.min_p)
    if 0 < params.temperature < vllm.COLDEST:
        claims["temperature"] = approximated("vLLM raises it to 0.01", temperature=params.temperature)
    return claims


def _vllm_neutral(params: Params) -> dict[str, Any]:
    return _openai_neutral(params) | {"top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0, "min_tokens": 0}


def _llamacpp_claims(params: Params) -> dict[str, Support]:
    return llamacpp_fields.claims(params) | {
        "chat_template_kwargs": native(chat_template_kwargs=params.chat_template_kwargs)
    }


DIALECTS = {
    "openai": Dialect(_openai_claims, _openai_neutral),
    "vllm": Dialect(_vllm_claims, _vllm_neutral, "vllm"),
    "llamacpp": Dialect(_llamacpp_claims, llamacpp_fields.neutral, "llama.cpp", ("/props", "build_info")),
    "tensorrt-llm": Dialect(tensorrt_fields.claims, tensorrt_fields.neutral, "tensorrt-llm"),
}
