"""Intervals for a mean over tokens. The tokens of one answer move together, so the answer is the unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossvet.decoding.logits import Logits

_STRETCHES = 8


@dataclass(frozen=True)
class Mean:
    value: float
    error: float
    """Its standard error."""
    answers: int
    tokens: int

    @classmethod
    def of(cls, answers: Sequence[Logits]) -> "Mean":
        """Each array has a value for each token of an answer. A lone answer is cut into stretches."""
        if len(answers) == 1:
            answers = np.array_split(answers[0], min(_STRETCHES, len(answers[0])))
        sums, sizes = np.array([(each.sum(dtype=float), len(each)) for each in answers]).T
        value, count = sums.sum() / sizes.sum(), len(answers)
        residuals = sums - value * sizes
        error = math.sqrt(residuals @ residuals * count / max(count - 1, 1)) / sizes.sum()
        return cls(float(value), float(error), count, int(sizes.sum()))

    def interval(self) -> tuple[float, float]:
        half = student_quantile(0.95, self.answers - 1) * self.error
        return self.value - half, self.value + half

    def share_interval(self) -> tuple[float, float]:
        """Wilson's, for the effective sample size, which is never taken to be above the number of tokens."""
        share, t = self.value, student_quantile(0.95, self.answers - 1)
        size = min(share * (1 - share) / self.error**2, self.tokens) if self.error > 1e-12 else self.tokens
        return wilson_interval(share, size, t)


def wilson_interval(share: float, size: float, quantile: float) -> tuple[float, float]:
    centre = (size * share + quantile**2 / 2) / (size + quantile**2)
    half = quantile * math.sqrt(size * share * (1 - share) + quantile**2 / 4) / (size + quantile**2)
    return float(np.clip(centre - half, 0, share)), float(np.clip(centre + half, share, 1))


def student_quantile(coverage: float, freedom: int) -> float:
    """The t that holds this share of Student's distribution between -t and t."""
    freedom = max(freedom, 1)
    # With t = sqrt(freedom) * tan(angle), the density of the angle is a power of its cosine.
    edges = np.linspace(0, min(math.pi / 2, 12 / math.sqrt(freedom)), 20_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(coverage, mass / mass[-1], edges[1:]))
