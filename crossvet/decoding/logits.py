"""Arithmetic on a whole vocabulary's scores."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from crossvet.decoding.params import Params
from crossvet.decoding.penalties import banned_by_ngrams, deductions, repeated

Logits = NDArray[np.floating]


def penalised(
    scores: Logits, params: Params, prompt: Sequence[int], output: Sequence[int], end_ids: Collection[int]
) -> Logits:
    """The next token's scores after every penalty and ban."""
    scores, tokens = scores.copy(), [*prompt, *output]
    seen, penalty = list(repeated(params, tokens)), params.repetition_penalty
    scores[seen] *= np.where(scores[seen] > 0, 1 / penalty, penalty)
    for token, amount in deductions(params, output).items():
        scores[token] -= amount
    too_soon = end_ids if len(output) < params.min_new_tokens else ()
    scores[[*banned_by_ngrams(params, tokens), *too_soon]] = -np.inf
    return scores


def log_softmax(logits: Logits) -> Logits:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    logprobs: Logits = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return logprobs
