"""Which tokens a set of params can choose at one step, and how far any other is from being chosen."""

import numpy as np
from numpy.typing import NDArray

from crossvet.decoding.logits import Logits
from crossvet.decoding.params import Params

PENALTY_KEYS = (
    *("repetition_penalty", "presence_penalty", "frequency_penalty"),
    *("no_repeat_ngram_size", "min_new_tokens", "repeat_last_n"),
)
FILTER_KEYS = ("top_k", "top_p", "min_p")
FURTHEST = 30.0
"""Stands for the infinite shortfall of a token that is banned, in logits."""
_RIVALS = 16


def without(params: Params, key: str) -> Params:
    return params.model_copy(update={key: getattr(Params(), key)})


class NextToken:
    """`scores` are the logits after the penalties. Greedy decoding is sampling that keeps one token."""

    def __init__(self, scores: Logits, params: Params) -> None:
        self.scores, self._params = scores, params
        if not params.samples:
            count = min(1 + _RIVALS, len(scores))
            self.ranked: Logits = np.sort(np.partition(scores, -count)[-count:])[::-1].astype(float)
            self.kept = 1
            return
        self.ranked = np.sort(scores)[::-1].astype(float)
        self._top_k = min(params.top_k, len(scores)) if params.top_k > 0 else len(scores)
        weights = np.exp((self.ranked[: self._top_k] - self.ranked[0]) / params.temperature)
        self._mass = np.cumsum(weights)
        within_p = int(np.searchsorted(self._mass, params.top_p * self._mass[-1])) + 1
        within_min_p = int(np.sum((weights >= params.min_p) & np.isfinite(self.ranked[: self._top_k])))
        self.kept = min(within_p, within_min_p) if params.top_p < 1 else within_min_p

    @property
    def lowest(self) -> float:
        """The score of the worst token that can be chosen."""
        return float(self.ranked[self.kept - 1])

    def regret(self, token: int) -> float:
        """The log-probability by which it trails the likeliest token."""
        return min(float(self.ranked[0] - self.scores[token]), FURTHEST)

    def shortfall(self, token: int) -> float:
        """By how much the logits would have to move for it to be chosen. 0 if it can be."""
        score = float(self.scores[token])
        if score >= self.lowest:
            return 0.0
        return float(
            self._shortfalls(np.array([score]), np.count_nonzero(self.scores > score) + np.arange(1))[0]
        )

    def rivals(self) -> Logits:
        """The gaps from the likeliest token to the next few."""
        return _padded(np.minimum(self.ranked[0] - self.ranked[1 : 1 + _RIVALS], FURTHEST), FURTHEST)

    def outsiders(self) -> tuple[Logits, Logits]:
        """The shortfalls of the first few tokens that cannot be chosen, and their chances if they could."""
        ranks = np.arange(self.kept, min(self.kept + _RIVALS, len(self.ranked)))
        scores, chances = self.ranked[ranks], np.ones(len(ranks))
        shortfalls = self._shortfalls(scores, ranks)
        if self._params.samples:  # the noise that lets one in also lifts it
            lifted = np.minimum(scores + shortfalls - self.ranked[0], 0)
            chances = np.exp(lifted / self._params.temperature) / self._mass[self.kept - 1]
        return _padded(shortfalls, FURTHEST), _padded(chances, 0)

    def _shortfalls(self, scores: Logits, ranks: NDArray[np.integer]) -> Logits:
        params = self._params
        to_the_last_kept: Logits = self.lowest - scores
        if not params.samples:
            return np.minimum(to_the_last_kept, FURTHEST)
        with np.errstate(divide="ignore", invalid="ignore"):
            # Under top-p, a token far behind the last one kept gets in once those before it lose a little.
            before = self._mass[np.minimum(ranks, self._top_k) - 1] / self._mass[-1]
            to_top_p = params.temperature * (_log_odds(before) - _log_odds(np.array(params.top_p)))
            needs = (
                np.fmin(to_top_p, to_the_last_kept) if params.top_p < 1 else 0 * ranks,
                self.ranked[self._top_k - 1] - scores,
                self.ranked[0] + params.temperature * np.log(params.min_p) - scores,
            )
        shortfalls: Logits = np.where(
            np.isfinite(scores), np.clip(np.fmax.reduce(needs), 0, FURTHEST), FURTHEST
        )
        return shortfalls


def _log_odds(share: Logits) -> Logits:
    odds: Logits = np.log(share) - np.log1p(-share)
    return odds


def _padded(values: Logits, filler: float) -> Logits:
    return np.concatenate([values, np.full(_RIVALS - len(values), filler)])
