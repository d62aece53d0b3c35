"""The penalties as plain arithmetic, for engines that lack one or count the wrong tokens."""

from collections import Counter
from collections.abc import Sequence

from crossvet.decoding.params import Params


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
