"""vLLM's sampling fields, and the keys that they get wrong."""

from crossvet.decoding.ledger import Support, native
from crossvet.plugin import Params

PENALTIES = ("repetition_penalty", "repeat_last_n", "presence_penalty", "frequency_penalty")
COLDEST, HOTTEST = 0.01, 2.0  # vLLM raises a lower temperature to this, and refuses a higher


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
