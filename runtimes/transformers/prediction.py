"""A transformers model's logits at each token of a text, a slice at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from crossvet.plugin import Continuation, Prediction

from .inputs import layout_of

_SLICE_LOGITS = 2**24


def predictions(model: Any, text: Continuation) -> Iterator[Prediction]:
    """The layers run once, and their last states go through the head in slices.

    Some models scale or cap their logits after the head. So each further slice goes through the model's own
    forward too: it is given one token, whose state is exchanged for the slice's on its way to the head.
    """
    count = len(text.tokens)
    size = max(_SLICE_LOGITS // model.config.get_text_config().vocab_size, 1)
    head = model.get_output_embeddings() or torch.nn.Identity()
    states: torch.Tensor | None = None

    def exchange(start: int, _: object, arguments: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        nonlocal states
        states = arguments[0][:, -count:] if states is None else states
        return (states[:, start : start + size], *arguments[1:])

    context, output = text.context, text.tokens[:-1]
    for start in range(0, count, size):
        with torch.inference_mode(), head.register_forward_pre_hook(partial(exchange, start)):
            logits = model(**layout_of(model, [context]).inputs([context], [output]), use_cache=False).logits
        if states is None:  # the model does not call its head as a module
            yield Prediction(logits[0, -count:].float().cpu().numpy())
            return
        yield Prediction(logits[0].float().cpu().numpy())
        context, output = context[:1], ()
