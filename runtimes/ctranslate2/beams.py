"""Next-token log-probabilities from CTranslate2, for crossvet's beam search.

CTranslate2 has no call for one step from a cache, so each step reads some of the text again.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from crossvet.decoding.beams import Likeliest, Query, Tokens
from crossvet.decoding.logits import log_softmax
from crossvet.engine.tokenizer import HubTokenizer

from .prediction import as_array, forced_translations

_STRIDE, _LAG = 16, 4
_MOST_KEPT_TOKENS = 16_384
_MOST_LOGIT_ROWS = 4096


class GeneratorSteps:
    """The one cache that outlives a call is that of a "static prompt", so a beam's start is made one.

    The start grows by strides, and lags so that beams which parted a moment ago still share it.
    """

    def __init__(self, generator: Any, tokenizer: HubTokenizer) -> None:
        self._generator = generator
        self._tokenizer = tokenizer
        self._kept: set[Tokens] = set()

    def __call__(self, queries: Sequence[Query], /) -> list[Likeliest]:
        # Rows of one call must be equally long, or the longer ones are read a token at a time.
        calls: defaultdict[tuple[Tokens, int], list[Query]] = defaultdict(list)
        for query in queries:
            length = len(query.prompt) - 1 + max(len(query.output) - _LAG, 0) // _STRIDE * _STRIDE
            calls[(query.prompt + query.output)[:length], len(query.prompt)].append(query)
        self._keep({start for start, _ in calls})
        answers: dict[Query, Likeliest] = {}
        for (start, _), alike in calls.items():
            results = self._generator.generate_batch(
                [self._tokenizer.pieces((query.prompt + query.output)[len(start) :]) for query in alike],
                static_prompt=self._tokenizer.pieces(start) or None,
                max_length=1,
                include_prompt_in_result=False,
                return_logits_vocab=True,
            )
            answers |= dict(zip(alike, map(_likeliest, results, alike), strict=True))
        return [answers[query] for query in queries]

    def _keep(self, starts: set[Tokens]) -> None:
        """CTranslate2 forgets no static prompt until the model is unloaded."""
        if not starts <= self._kept and sum(map(len, self._kept - starts)) > _MOST_KEPT_TOKENS:
            self._generator.unload_model()
            self._generator.load_model()
            self._kept.clear()
        self._kept |= starts


class TranslatorSteps:
    """A `Translator` keeps nothing between calls."""

    def __init__(self, translator: Any, tokenizer: HubTokenizer) -> None:
        self._translator = translator
        self._tokenizer = tokenizer

    def __call__(self, queries: Sequence[Query], /) -> list[Likeliest]:
        length, answers = len(queries[0].output) + 1, list[Likeliest]()
        # It gives the logits of every token that it is made to write.
        size = max(_MOST_LOGIT_ROWS // length, 1)
        for first in range(0, len(queries), size):
            some = queries[first : first + size]
            prompts, outputs = [query.prompt for query in some], [query.output for query in some]
            results = forced_translations(self._translator, self._tokenizer, prompts, outputs)
            answers += map(_likeliest, results, some)
        return answers


def _likeliest(result: Any, query: Query) -> Likeliest:
    scores = log_softmax(as_array(result.logits[0][-1]))
    count = min(query.count, len(scores))
    best = np.argpartition(scores, -count)[-count:]
    return Likeliest(dict(zip(best.tolist(), scores[best].tolist(), strict=True)))
