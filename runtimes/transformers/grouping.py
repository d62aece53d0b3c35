"""Which prompts may share a batch, for models whose answers would otherwise depend on it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from crossvet.plugin import Request

# Their state takes in the padding, whatever the mask says.
_READ_PADDING = ("rwkv", "minimax", "recurrent_gemma")


def batch_groups(config: Any, requests: Sequence[Request]) -> Callable[[Request], Hashable]:
    config = config.get_text_config()
    if config.model_type in _READ_PADDING:
        return lambda request: len(request.token_ids)
    return _rope_groups(config, requests)


def _rope_groups(config: Any, requests: Sequence[Request]) -> Callable[[Request], Hashable]:
    """Phi-3 and others rescale every position once the longest row of a batch passes a length.

    So prompts share a batch only if they pass it at the same step, or never.
    """
    rope = getattr(config, "rope_parameters", None) or {}
    kind = rope.get("rope_type")
    if kind not in ("longrope", "dynamic"):
        return lambda _: None
    limit = rope["original_max_position_embeddings"] if kind == "longrope" else config.max_position_embeddings
    most_new = max((request.max_new_tokens for request in requests), default=0)

    def group(request: Request) -> Hashable:
        if request.continuations:
            longest = max(len(each.context) + len(each.tokens) for each in request.continuations)
            return request if longest > limit else "short"
        length = len(request.token_ids)
        if length + most_new <= limit:
            return "short"
        return "long" if length > limit and kind == "longrope" else length

    return group
