"""A test that stays valid however often it is looked at: a betting confidence sequence.

For each possible change, it bets before each question that the true change is above it. If that change were
the true one, the game would be fair, and the bettor's wealth would seldom grow large. So a change is ruled
out once the wealth has. The method is Waudby-Smith and Ramdas's (arXiv 2010.09686).
"""

from dataclasses import dataclass
from math import exp, log
from typing import Literal

import numpy as np

from crossvet.stages.compare.statistics import LEVEL, Array, last_where

Verdict = Literal["better", "worse", "equivalent", "unclear"]

USUAL_MARGIN = 5.0
"""In percentage points."""
MAX_QUESTIONS = 5000
"""Where a run gives up, unless it is told otherwise."""
_LARGEST_STAKE = 0.75  # the share of the wealth that one question can lose
# The first bets act as if this many questions had shown a gap as large as the margin, and a little scatter.
_PRIOR_QUESTIONS, _PRIOR_VARIANCE = 20, 0.02
_COUNTS = np.geomspace(8, 1e6, 300)


@dataclass(frozen=True)
class SequentialTest:
    """Its methods take each question's difference, from -1 to 1, in the order in which they were asked."""

    margin: float
    """As a share."""
    candidates: int = 1
    """They share the chance of a false verdict."""

    def verdict(self, differences: Array) -> Verdict:
        """A change that is real, but within the margin, is `equivalent`."""
        if self._is_above(differences, -self.margin) and self._is_above(-differences, -self.margin):
            return "equivalent"
        if self._is_above(differences, 0):
            return "better"
        return "worse" if self._is_above(-differences, 0) else "unclear"

    def interval(self, differences: Array) -> tuple[float, float]:
        return self._lowest(differences), -self._lowest(-differences)

    def p(self, differences: Array) -> float:
        """For no change at all. It is not adjusted for the number of candidates."""
        return min(2 * exp(-max(self._best_log_wealth(each, 0) for each in (differences, -differences))), 1.0)

    def questions_needed(self, differences: Array) -> int:
        """About how many a verdict takes in all, to two figures, if the rest are like these."""
        mean = abs(float(differences.mean()))
        variance = float(differences.var()) + _PRIOR_VARIANCE / len(differences)
        # Equivalence needs both ends ruled out, and chance will favour one of them.
        gap = np.maximum(mean, self.margin - mean - np.sqrt(variance / _COUNTS))
        bet = np.minimum(gap / np.maximum(variance + gap**2, 1e-12), _LARGEST_STAKE)
        growth = bet * gap - bet**2 * (variance + gap**2) / 2
        enough = _COUNTS[_COUNTS * growth >= self._needed_log_wealth]
        return int(float(f"{max(enough[0] if len(enough) else _COUNTS[-1], 1.1 * len(differences) + 1):.2g}"))

    @property
    def _needed_log_wealth(self) -> float:
        return log(2 * self.candidates / LEVEL)

    def _is_above(self, differences: Array, change: float) -> bool:
        """The mean has a say too, so that an interval always holds it."""
        return (
            len(differences) > 0
            and bool(differences.mean() > change)
            and self._best_log_wealth(differences, change) >= self._needed_log_wealth
        )

    def _best_log_wealth(self, differences: Array, change: float) -> float:
        """Each bet may depend only on the questions before it."""
        earlier = np.arange(len(differences))
        mean = (differences.cumsum() - differences) / (earlier + 1)
        variance = ((differences**2).cumsum() - differences**2 + _PRIOR_VARIANCE) / (earlier + 1) - mean**2
        gap = ((mean - change) * earlier + self.margin * _PRIOR_QUESTIONS) / (earlier + _PRIOR_QUESTIONS)
        bets = np.clip(gap / (variance + gap**2), 0, _LARGEST_STAKE / (1 + change))
        return float(np.log1p(bets * (differences - change)).cumsum().max(initial=0))

    def _lowest(self, differences: Array) -> float:
        """The search starts from the changes that a verdict turns on, so that the two cannot disagree."""
        low, high = -1.0, 1.0
        for change in (0, -self.margin):
            if self._is_above(differences, change):
                low = change
                break
            high = change
        return last_where(lambda change: self._is_above(differences, change), low, high)
