"""The sampling fields of TensorRT-LLM's `trtllm-serve`, which rejects any that it does not know."""

from typing import Any

from crossvet.decoding.ledger import Support, approximated, native, unsupported
from crossvet.engine.common import windowless_claim
from crossvet.plugin import Params

_IGNORED = "releases before mid-2026 accept it and ignore it, which `crossvet probe` shows"
_NO_GROUPS = unsupported(
    "TensorRT-LLM has no groups of beams, and its server no field for diversity; the engine's diversity "
    "rate only penalises rank, which leaves beams nearly alike"
)


def neutral(params: Params) -> dict[str, Any]:
    is_greedy = not (params.samples or params.beams)
    return {
        # Older releases know greedy decoding by top_k alone.
        "temperature": 0.0 if is_greedy else 1.0,
        "top_k": 1 if is_greedy else 0,
        "top_p": 1.0,
        "min_p": 0.0,
        "repetition_penalty": 1.0,
        "presence_penalty": 0.0,
        "frequency_penalty": 0.0,
        "min_tokens": 0,
        **({"length_penalty": 1.0, "early_stopping": False} if params.beams else {}),
    }


def claims(params: Params) -> dict[str, Support]:
    greedy = native(temperature=0.0, top_k=1)
    counts_prompt = f"TensorRT-LLM counts the prompt too, and {_IGNORED}"
    penalty = {"repetition_penalty": params.repetition_penalty}
    supports = {
        "min_new_tokens": native(min_tokens=params.min_new_tokens),
        "do_sample": native("it samples at any temperature above 0") if params.samples else greedy,
        "temperature": native(temperature=params.temperature) if params.samples else greedy,
        "top_k": native(top_k=max(params.top_k, 0)) if params.samples else greedy,
        "top_p": native(top_p=params.top_p),
        "min_p": approximated(_IGNORED, min_p=params.min_p),
        "seed": approximated(_IGNORED),
        "repetition_penalty": approximated(_IGNORED, **penalty),
        "repeat_last_n": windowless_claim(
            params, "TensorRT-LLM has no window, so the whole context is penalised"
        ),
        "presence_penalty": approximated(counts_prompt, presence_penalty=params.presence_penalty),
        "frequency_penalty": approximated(counts_prompt, frequency_penalty=params.frequency_penalty),
        "no_repeat_ngram_size": unsupported("trtllm-serve has no field for it"),
        "num_beam_groups": _NO_GROUPS,
        "diversity_penalty": _NO_GROUPS,
        "chat_template_kwargs": native(chat_template_kwargs=params.chat_template_kwargs),
        "reasoning_effort": native(reasoning_effort=params.reasoning_effort),
    }
    if params.min_p and params.top_p < 1:
        supports["min_p"] = approximated(
            f"TensorRT-LLM applies it before top_p, not after, and {_IGNORED}", min_p=params.min_p
        )
    if params.beams:
        supports |= {
            "num_beams": native(
                "the server must be started with this --max_beam_width",
                use_beam_search=True,
                best_of=params.num_beams,
            ),
            "num_return_sequences": native(n=params.num_return_sequences),
            "length_penalty": native(length_penalty=params.length_penalty),
            "do_sample": unsupported("TensorRT-LLM does not sample beams")
            if params.samples
            else native("the beam search is deterministic"),
            "repetition_penalty": approximated(
                f"with beams TensorRT-LLM penalises logits, not log-probabilities, and {_IGNORED}", **penalty
            ),
            "min_new_tokens": approximated(
                "with beams TensorRT-LLM bans the end token before it normalises",
                min_tokens=params.min_new_tokens,
            ),
        }
    return supports
