"""Given the model's true logits at a token, says why two runs chose differently there."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from crossvet.decoding.logits import Logits, log_softmax, penalised
from crossvet.decoding.params import Params
from crossvet.decoding.rounding import slack

_PENALTY_KEYS = (
    "repetition_penalty",
    "presence_penalty",
    "frequency_penalty",
    "no_repeat_ngram_size",
    "min_new_tokens",
    "repeat_last_n",
)
_FILTER_KEYS = ("top_k", "top_p", "min_p")


@dataclass(frozen=True)
class Side:
    name: str
    token: int
    params: Params
    dtype: str

    @property
    def slack(self) -> float:
        return slack(self.dtype or "bfloat16")


@dataclass(frozen=True)
class Explanation:
    verdict: Literal["numerical", "setting", "ignored", "engine", "sampling", "beams"]
    key: str | None = None
    """The setting that explains it, or that the engine ignored."""
    side: str | None = None
    """The run that lacks that key, or whose token should have lost."""
    margin: float = 0.0
    """By how much that token should have lost, in logits."""


def explain(
    logits: Logits,
    prompt: Sequence[int],
    output: Sequence[int],
    end_ids: Collection[int],
    sides: Sequence[Side],
) -> Explanation:
    def shortfall(side: Side, params: Params) -> float:
        scores = penalised(logits, params, prompt, output, end_ids)
        return round(max(float(_lowest_allowed(scores, params) - scores[side.token]), 0.0), 4)

    if any(side.params.beams for side in sides):
        return Explanation("beams")  # a beam's token need not be the likeliest
    margins = [shortfall(side, side.params) for side in sides]
    for side, margin in zip(sides, margins, strict=True):
        if margin > side.slack:
            given = [key for key in (*_PENALTY_KEYS, *_FILTER_KEYS) if not side.params.is_off(key)]
            left = {key: shortfall(side, _with(side.params, key, Params())) for key in given}
            key = min(left, key=left.__getitem__, default=None)
            if key and left[key] <= side.slack:
                return Explanation("ignored", key, side.name, min(margin, 1e9))
            return Explanation("engine", None, side.name, min(margin, 1e9))
    if any(side.params.samples for side in sides):
        return Explanation("sampling")

    best = [int(np.argmax(penalised(logits, side.params, prompt, output, end_ids))) for side in sides]
    if best[0] != best[1]:
        a, b = (side.params for side in sides)
        keys = [key for key in _PENALTY_KEYS if getattr(a, key) != getattr(b, key)]
        key = min(keys, key=lambda key: shortfall(sides[1], _with(a, key, b)))
        return Explanation(
            "setting", key, next((side.name for side in sides if side.params.is_off(key)), None)
        )
    return Explanation("numerical", None, sides[margins.index(max(margins))].name, max(margins))


def _with(params: Params, key: str, other: Params) -> Params:
    return params.model_copy(update={key: getattr(other, key)})


def _lowest_allowed(scores: Logits, params: Params) -> float:
    """The score of the worst token that these params can choose."""
    if not params.samples:
        return float(scores.max())
    ranked = -np.sort(-scores[np.isfinite(scores)])
    kept = ranked[: params.top_k] if params.top_k > 0 else ranked
    chances = np.exp(log_softmax(kept / params.temperature))
    count = int(np.searchsorted(np.cumsum(chances), params.top_p)) + 1 if params.top_p < 1 else len(kept)
    return float(kept[:count][chances[:count] >= params.min_p * chances[0]][-1])
