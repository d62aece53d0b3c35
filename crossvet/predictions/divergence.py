"""Given the model's true logits at a token, says why two runs chose differently there."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from crossvet.decoding.logits import Logits, penalised
from crossvet.decoding.params import Params
from crossvet.decoding.rounding import slack
from crossvet.predictions.next_token import FILTER_KEYS, PENALTY_KEYS, NextToken, without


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
        choice = NextToken(penalised(logits, params, prompt, output, end_ids), params)
        return round(min(max(choice.lowest - float(choice.scores[side.token]), 0.0), 1e9), 4)

    if any(side.params.beams for side in sides):
        return Explanation("beams")  # a beam's token need not be the likeliest
    margins = [shortfall(side, side.params) for side in sides]
    for side, margin in zip(sides, margins, strict=True):
        if margin > side.slack:
            given = [key for key in (*PENALTY_KEYS, *FILTER_KEYS) if not side.params.is_off(key)]
            left = {key: shortfall(side, without(side.params, key)) for key in given}
            key = min(left, key=left.__getitem__, default=None)
            if key and left[key] <= side.slack:
                return Explanation("ignored", key, side.name, margin)
            return Explanation("engine", None, side.name, margin)
    if any(side.params.samples for side in sides):
        return Explanation("sampling")

    best = [int(np.argmax(penalised(logits, side.params, prompt, output, end_ids))) for side in sides]
    if best[0] != best[1]:
        a, b = (side.params for side in sides)
        keys = [key for key in PENALTY_KEYS if getattr(a, key) != getattr(b, key)]
        key = min(keys, key=lambda key: shortfall(sides[1], a.model_copy(update={key: getattr(b, key)})))
        return Explanation(
            "setting", key, next((side.name for side in sides if side.params.is_off(key)), None)
        )
    return Explanation("numerical", None, sides[margins.index(max(margins))].name, max(margins))
