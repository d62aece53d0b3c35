"""The penalties as plain arithmetic, for engines that lack one or count the wrong tokens."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from crossvet.decoding.params import Params

Logits = NDArray[np.floating]


def repeated(params: Params, tokens: Sequence[int]) -> set[int]:
    """The tokens under the repetition penalty, given the prompt and output."""
    if not params.penalises_repeats:
        return set()
    return set(tokens[-params.repeat_last_n :] if params.repeat_last_n > 0 else tokens)


def deductions(params: Params, output: Sequence[int]) -> dict[int, float]:
    """What the presence and frequency penalties take from each token's logit."""
    if not (params.presence_penalty or params.frequency_penalty):
        return {}
    return {
        token: params.presence_penalty + params.frequency_penalty * count
        for token, count in Counter(output).items()
    }


def banned_by_ngrams(params: Params, tokens: Sequence[int]) -> set[int]:
    size = params.no_repeat_ngram_size
    if not size:
        return set()
    last = len(tokens) - size + 1
    opening = tokens[last:]
    return {tokens[start + size - 1] for start in range(last) if tokens[start : start + size - 1] == opening}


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
