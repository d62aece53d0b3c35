"""Which fields each kind of OpenAI-compatible server takes, and what it does with them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from crossvet.decoding.ledger import Ledger, Support, approximated, emulated, native, unsupported
from crossvet.engine.common import windowless_claim
from crossvet.plugin import Params, Request

from ..llamacpp import fields as llamacpp_fields
from ..vllm import fields as vllm_fields
from . import tensorrt_fields
from .ollama import ollama_claims

if TYPE_CHECKING:  # httpx is slow to import, and a ledger needs none of it
    from crossvet.engine.http import Server

Claims = Callable[[Params], Mapping[str, Support]]
Fields = Callable[[Params], Mapping[str, Any]]


@dataclass(frozen=True)
class Dialect:
    claims: Claims
    neutral: Fields
    """Sent for the keys that are absent, so that the server's defaults cannot leak in."""
    engine: str | None = None
    version_at: tuple[str, str] = ("/version", "version")
    """The path, beside `/v1`, and the field that hold that engine's version."""
    hosts: tuple[str, ...] = ()
    """Where this is sure to be the dialect. A leading dot takes in every subdomain."""
    usual_path: str = "/v1"
    key_variable: str | None = None
    """The service's own, which is read at its hosts."""
    key_header: str | None = None
    limit_field: str = "max_tokens"
    seed_field: str | None = "seed"
    seeds_greedy: bool = True
    """Whether the seed is sent even when nothing is drawn."""
    always: Mapping[str, Any] = field(default_factory=dict)
    """Sent with every request. None leaves a field out."""
    prefill: Mapping[str, Any] | None = None
    """The fields that make it continue a last assistant message, or None if it cannot."""
    takes_strings: bool = True
    amend: Callable[["Server", str, Sequence[Request], Ledger], Mapping[str, Support]] = lambda *_: {}
    """Asks the server about a model, for the claims that depend on it."""

    def limit_field_given(self, info: Mapping[str, Any]) -> str:
        """The token limit's name, which `--info` may overrule."""
        return str(info.get("limit_field", self.limit_field))


def _temperature(params: Params, hottest: float) -> Support:
    if params.temperature > hottest:
        return unsupported(f"this API takes no temperature above {hottest:g}")
    return native(temperature=params.temperature)


def _claims(
    hottest: float = vllm_fields.HOTTEST,
    takes: tuple[str, ...] = (),
    lacks: tuple[str, ...] = (),
    differs: Mapping[str, str] | None = None,
    lacking: str = "this server lacks it, or ignores it",
) -> Claims:
    """Those of OpenAI's API, with the keys that a server adds, leaves out, or applies in its own way."""

    def claims(params: Params) -> dict[str, Support]:
        values = params.model_dump()
        usual = ("temperature", "top_p", "presence_penalty", "frequency_penalty", "reasoning_effort")
        extra = ("min_new_tokens", "min_p", "repetition_penalty", "repeat_last_n", "chat_template_kwargs")
        supports = {
            **dict.fromkeys(extra, unsupported(lacking)),
            "do_sample": native("it samples at any temperature above 0")
            if params.samples
            else native(temperature=0.0),
            "top_k": unsupported(lacking) if params.top_k > 1 else emulated("by temperature alone"),
            **{
                key: native(**{key: values[key]})
                for key in (*usual, *takes)
                if key != "top_k" or params.top_k > 1
            },
            **dict.fromkeys(lacks, unsupported(lacking)),
        }
        for key, note in (differs or {}).items():
            if params.samples or key.endswith("_penalty"):
                supports[key] = approximated(note, **supports[key].sent)
        if params.temperature > hottest:
            supports["temperature"] = _temperature(params, hottest)
        return supports

    return claims


def _openai_neutral(params: Params) -> dict[str, Any]:
    return {
        "temperature": float(params.samples),
        "top_p": 1.0,
        "presence_penalty": 0.0,
        "frequency_penalty": 0.0,
    }


def _greedy_only(params: Params) -> dict[str, Any]:
    """For a service whose other defaults are neutral, and whose reasoning models refuse to be told so."""
    return {} if params.samples else {"temperature": 0.0}


def _temperature_and_top_p(params: Params) -> dict[str, Any]:
    return {"temperature": float(params.samples), "top_p": 1.0}


def _vllm_claims(params: Params) -> dict[str, Support]:
    claims = vllm_fields.sampling_claims(params) | {
        "temperature": _temperature(params, vllm_fields.HOTTEST),
        "repeat_last_n": windowless_claim(params, "vLLM has no window, so the whole context is penalised"),
        "chat_template_kwargs": native(chat_template_kwargs=params.chat_template_kwargs),
        "reasoning_effort": native(reasoning_effort=params.reasoning_effort),
    }
    if vllm_fields.min_p_is_misplaced(params):
        claims["min_p"] = approximated("vLLM applies it before top_p, not after", min_p=params.min_p)
    if 0 < params.temperature < vllm_fields.COLDEST:
        claims["temperature"] = approximated("vLLM raises it to 0.01", temperature=params.temperature)
    return claims


def _vllm_neutral(params: Params) -> dict[str, Any]:
    return _openai_neutral(params) | {"top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0, "min_tokens": 0}


def _llamacpp_claims(params: Params) -> dict[str, Support]:
    return llamacpp_fields.claims(params) | {
        "chat_template_kwargs": native(chat_template_kwargs=params.chat_template_kwargs)
    }


def _sglang_claims(params: Params) -> dict[str, Support]:
    differs = {"repetition_penalty": "SGLang penalises the output's tokens and not the prompt's"}
    if params.top_k > 1:
        differs["top_p"] = "SGLang takes it over the whole vocabulary, not over the top k"
    takes = ("top_k", "min_p", "repetition_penalty", "chat_template_kwargs")
    claims = {
        **_claims(math.inf, takes, differs=differs)(params),
        "min_new_tokens": native(min_tokens=params.min_new_tokens),
        "repeat_last_n": windowless_claim(params, "SGLang has no window for the penalty"),
        "seed": approximated("SGLang may ignore it unless started with --enable-deterministic-inference"),
    }
    if params.repetition_penalty > 2:
        claims["repetition_penalty"] = unsupported("SGLang takes none above 2")
    return claims


def _anthropic_claims(params: Params) -> dict[str, Support]:
    claims = dict(_claims(1, lacks=(*_COUNT_PENALTIES, "reasoning_effort"))(params))
    if params.top_p == 1 or params.temperature != 1:
        claims["top_p"] = unsupported("Claude takes temperature or top_p, and not both")
    elif params.samples:
        claims["temperature"] = emulated("1 is the default, which may not be sent with top_p")
    return claims


def _openrouter_claims(params: Params) -> dict[str, Support]:
    claims = {
        **_claims(takes=("top_k", "min_p", "repetition_penalty"))(params),
        "repeat_last_n": windowless_claim(params, "OpenRouter has no window for the penalty"),
    }
    # Each field that is sent rules out the providers that lack it.
    unneeded = [key for key in ("min_p", "repetition_penalty", *_COUNT_PENALTIES) if params.is_off(key)]
    return claims | dict.fromkeys(unneeded, emulated("it is not sent"))


_COUNT_PENALTIES = ("presence_penalty", "frequency_penalty")
_DRAWS = ("do_sample", "temperature", "top_p")
_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
_OLLAMA_DIFFERS = {
    **dict.fromkeys(
        _DRAWS,
        "Ollama adds the Modelfile's top_k and repeat_penalty, or else its own 40 and 1.1, and may apply "
        "temperature after top_p",
    ),
    **dict.fromkeys(_COUNT_PENALTIES, "Ollama counts the last 64 tokens, the prompt's too, if it applies it"),
}

_PLAIN = Dialect(
    _claims(lacking='the OpenAI API lacks it; if the server has it, name its "dialect" in --info'),
    _openai_neutral,
)
OPENAI_ITSELF = replace(_PLAIN, neutral=_greedy_only, limit_field="max_completion_tokens")

DIALECTS = {
    "openai": _PLAIN,
    "vllm": Dialect(_vllm_claims, _vllm_neutral, "vllm", prefill=_CONTINUE),
    "llamacpp": Dialect(
        _llamacpp_claims, llamacpp_fields.neutral, "llama.cpp", ("/props", "build_info"), prefill={}
    ),
    "tensorrt-llm": Dialect(tensorrt_fields.claims, tensorrt_fields.neutral, "tensorrt-llm"),
    "sglang": Dialect(
        _sglang_claims,
        lambda params: _vllm_neutral(params) | {"top_k": -1},
        "sglang",
        ("/server_info", "version"),
        prefill={"continue_final_message": True},
    ),
    "ollama": Dialect(
        _claims(
            math.inf, differs=_OLLAMA_DIFFERS, lacking="Ollama's OpenAI API ignores it; set it in a Modelfile"
        ),
        _openai_neutral,
        "ollama",
        ("/api/version", "version"),
        hosts=("ollama.com",),
        key_variable="OLLAMA_API_KEY",
        amend=ollama_claims,
        prefill={},
        takes_strings=False,  # it wraps them in the chat template
    ),
    "openrouter": Dialect(
        _openrouter_claims,
        _greedy_only,
        hosts=("openrouter.ai", ".openrouter.ai"),
        usual_path="/api/v1",
        key_variable="OPENROUTER_API_KEY",
        seeds_greedy=False,
        # Or else a provider may ignore a field, and a long prompt may lose its middle.
        always={
            "provider": {"require_parameters": True},
            "plugins": [{"id": "context-compression", "enabled": False}],
        },
        prefill={},
    ),
    "gemini": Dialect(
        _claims(
            lacks=_COUNT_PENALTIES,
            differs=dict.fromkeys(
                _DRAWS, "Gemini keeps the model's own top-k, which this API cannot turn off"
            ),
        ),
        _temperature_and_top_p,
        hosts=("generativelanguage.googleapis.com",),
        usual_path="/v1beta/openai",
        key_variable="GEMINI_API_KEY",
        seed_field=None,
        takes_strings=False,
    ),
    "anthropic": Dialect(
        _anthropic_claims,
        _greedy_only,
        hosts=("api.anthropic.com",),
        key_variable="ANTHROPIC_API_KEY",
        seed_field=None,
        prefill={},
        takes_strings=False,
    ),
    "azure": replace(
        OPENAI_ITSELF,
        claims=_claims(),
        hosts=(".openai.azure.com", ".cognitiveservices.azure.com"),
        usual_path="/openai/v1",
        key_variable="AZURE_OPENAI_API_KEY",
        key_header="api-key",
    ),
    "mistral": Dialect(
        _claims(1.5),
        _openai_neutral,
        hosts=("api.mistral.ai",),
        key_variable="MISTRAL_API_KEY",
        seed_field="random_seed",
        always={"stream_options": None},
        takes_strings=False,
    ),
}


def dialect_at(host: str) -> Dialect | None:
    def is_its_own(name: str) -> bool:
        return host.endswith(name) if name.startswith(".") else host == name

    return next((each for each in DIALECTS.values() if any(map(is_its_own, each.hosts))), None)
