"""CTranslate2's logits at each token of a text."""

from collections.abc import Iterator, Sequence
from typing import Any

import ctranslate2
import numpy as np

from crossvet.decoding.beams import Tokens
from crossvet.decoding.logits import Logits
from crossvet.engine.tokenizer import HubTokenizer
from crossvet.plugin import Continuation, Prediction

_PASS_LOGITS, _DECODED_LOGITS = 80_000_000, 40_000_000


def as_array(storage: Any) -> Logits:
    if storage.dtype != ctranslate2.DataType.float32:
        storage = storage.to(ctranslate2.DataType.float32)
    return np.asarray(storage if storage.device == "cpu" else storage.to_device(ctranslate2.Device.cpu))


def generator_predictions(
    generator: Any, tokenizer: HubTokenizer, texts: Sequence[Continuation], model_bytes: int
) -> Iterator[Prediction]:
    """One pass holds the logits of all its tokens, and keeps no cache for a next one.

    So it takes only as many as fill 320 MB, or as much memory as the model. Those after them are decoded.
    """
    vocabulary = generator.forward_batch([[0]]).shape[-1]
    most = max(_PASS_LOGITS, model_bytes // 4) // vocabulary
    size = max(_DECODED_LOGITS // vocabulary, 1)
    for text in texts:
        fed, first = (text.context + text.tokens)[:-1], len(text.context) - 1
        if first < most:
            yield Prediction(as_array(generator.forward_batch([list(fed[:most])]))[0, first:])
        for start in range(max(first, most), len(fed), size):
            (result,) = generator.generate_batch(
                [tokenizer.pieces(fed[start : start + size])],
                static_prompt=tokenizer.pieces(fed[:start]),
                cache_static_prompt=False,
                max_length=len(fed[start : start + size]),
                end_token=[],
                return_logits_vocab=True,
            )
            yield from _steps(result)
            del result  # before the next one is made


def translator_predictions(
    translator: Any, tokenizer: HubTokenizer, texts: Sequence[Continuation]
) -> Iterator[Prediction]:
    for text in texts:
        (result,) = forced_translations(translator, tokenizer, [text.context], [text.tokens[:-1]])
        yield from _steps(result)


def forced_translations(
    translator: Any, tokenizer: HubTokenizer, prompts: Sequence[Tokens], outputs: Sequence[Tokens]
) -> Any:
    """Results with the logits at each token of the outputs, which are equally long, and at the next one."""
    return translator.translate_batch(
        list(map(tokenizer.pieces, prompts)),
        list(map(tokenizer.pieces, outputs)),
        beam_size=1,
        max_input_length=0,
        min_decoding_length=0,
        max_decoding_length=len(outputs[0]) + 1,
        return_logits_vocab=True,
    )


def _steps(result: Any) -> Iterator[Prediction]:
    return (Prediction(as_array(step).reshape(1, -1), is_decoded=True) for step in result.logits[0])
