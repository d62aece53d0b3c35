"""How much of a batch's prompts CTranslate2 can read once, as a "static prompt"."""

from collections.abc import Mapping, Sequence
from typing import Any

from crossvet.decoding.beams import Tokens, shared_length

FAMILIES = ("gemma", "gpt2", "gpt_neox", "llama", "mistral", "qwen2", "qwen3")
"""They read a prompt in two parts as they do in one. Each has a test."""


def shared_opening(prompts: Sequence[Tokens], config: Mapping[str, Any]) -> int:
    """Each prompt keeps two tokens of its own, since one with a single token makes the others echo theirs."""
    lengths = list(map(len, prompts))
    # Past a sliding window it drops tokens from its cache, and masks the second part wrongly.
    fits = max(lengths) <= (config.get("sliding_window") or max(lengths))
    if len(prompts) == 1 or config.get("model_type") not in FAMILIES or not fits:
        return 0
    return max(min(shared_length(min(prompts), max(prompts)), min(lengths) - 2), 0)
