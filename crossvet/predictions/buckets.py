"""A next-token distribution cut down to the reference's likeliest tokens and one bucket for the rest."""

import numpy as np
from numpy.typing import NDArray

from crossvet.decoding.logits import Logits
from crossvet.predictions.reader import Slice

Ids = NDArray[np.integer]

_LOWEST = -100.0  # stands for the log of 0, so that a token which one side rules out has a finite cost
_GROUPS = 1024


def likeliest(scores: Logits, count: int) -> Ids:
    """Each row's best tokens, the best first."""
    rows, width = scores.shape
    among = np.broadcast_to(np.arange(width), scores.shape)
    if 4 * count < _GROUPS < width:
        # They all lie in the groups with the best maxima, which are several times quicker to find.
        whole = width - width % _GROUPS
        groups = np.argpartition(scores[:, :whole].reshape(rows, -1, _GROUPS).max(axis=1), -count)[:, -count:]
        members = groups[:, :, None] + np.arange(0, whole, _GROUPS)
        among = np.hstack([members.reshape(rows, -1), among[:, whole:]])
    count = min(count, width)
    best = np.argpartition(np.take_along_axis(scores, among, 1), -count)[:, -count:]
    ids = np.take_along_axis(among, best, 1)
    return np.take_along_axis(ids, np.lexsort((ids, -np.take_along_axis(scores, ids, 1))), 1)


class Distribution:
    """A slice's rows as log-probabilities. `buckets` has those of `ids`, and then that of all other tokens.

    An id that the engine gave no probability for has NaN, and its share lies in the last bucket.
    """

    def __init__(self, predicted: Slice, ids: Ids) -> None:
        scores, rows = predicted.scores, np.arange(len(ids))[:, None]
        self.top = scores.argmax(axis=1)
        self._scores, self._peak = scores, scores[rows, self.top[:, None]]
        is_known = ids < scores.shape[1]  # models pad one vocabulary to different sizes
        own = np.where(is_known, ids, 0)
        picked = scores[rows, own].astype(float) - self._peak
        picked[~(is_known & (predicted.are_logits | np.isfinite(picked)))] = np.nan
        weights = scores - self._peak
        np.exp(weights, out=weights)
        # The rest is added up, since one minus the others would be all rounding when it is small.
        weights[np.broadcast_to(rows, ids.shape)[is_known], ids[is_known]] = 0
        rest = weights.sum(axis=1, keepdims=True).astype(float)
        total = np.nansum(np.exp(picked), axis=1, keepdims=True) + rest
        if not predicted.are_logits:
            unlisted = np.maximum(np.exp(-self._peak.astype(float)) - total, 0)
            rest, total = rest + unlisted, total + unlisted
        self._log_total = np.log(total)
        with np.errstate(divide="ignore"):
            self.buckets: Logits = np.maximum(np.hstack([picked, np.log(rest)]) - self._log_total, _LOWEST)

    def of(self, tokens: Ids) -> Logits:
        """The log-probability of one token in each row."""
        scores = np.take_along_axis(self._scores, tokens[:, None], 1).astype(float)
        logprobs: Logits = np.maximum(scores - self._peak - self._log_total, _LOWEST)[:, 0]
        return logprobs


def kl_divergence(reference: Logits, candidate: Logits) -> Logits:
    """Of each row of buckets. A token that the candidate lacks joins the reference's last bucket too."""
    shares = np.exp(reference.astype(float))
    shares /= shares.sum(axis=1, keepdims=True)  # it was stored in 32 bits
    is_missing = np.isnan(candidate)
    shares[:, -1] += (shares * is_missing).sum(axis=1)
    terms = shares * (np.log(shares) - candidate)
    divergence: Logits = np.maximum(np.nansum(terms, axis=1), 0)
    return divergence
