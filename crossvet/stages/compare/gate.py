"""The gate for an engine's CI: did any run lose against the baseline?"""

from crossvet.errors import InputError
from crossvet.stages.compare.compare import Comparison
from crossvet.stages.compare.pairs import suite_mismatch


def regressions(
    comparison: Comparison, *, significant: bool = True, max_drop: float | None = None
) -> list[str]:
    """A sentence for each loss that chance does not explain, or of more than `max_drop` percentage points."""
    baseline = comparison.baseline
    if baseline is None:
        raise InputError("A gate needs a run to compare with. Give --baseline FILE.")
    for run in () if comparison.is_sequential else comparison.runs:
        # Passing such a run would hide the very loss that the gate is for.
        if run.missing:
            raise InputError(
                f"{run.file} is cut off or filtered, so the gate cannot judge it. Grade it again."
            )
        lacking = len(baseline.asked - run.asked)
        if reason := suite_mismatch(baseline, run) or (lacking and f"it lacks {lacking} of its questions"):
            raise InputError(
                f"{run.file} cannot be held to {baseline.file}: {reason}. Run both on the same questions."
            )
    losses = []
    for pair in (*comparison.pairs, *(pair for pair in comparison.pooled_pairs if len(pair.b.runs) > 1)):
        if pair.a.runs[0] is baseline or comparison.is_sequential:
            drop = f"{pair.b.label} is {-100 * pair.delta:.1f} percentage points below {pair.a.label}"
            if significant and pair.verdict == "worse":
                losses.append(f"{drop}, which is more than chance (p = {pair.adjusted_p:.2g}).")
            elif max_drop is not None and round(-100 * pair.delta, 9) > max_drop:
                losses.append(f"{drop}, which is more than the {max_drop:g} allowed.")
    return losses


def unjudgeable(comparison: Comparison) -> bool:
    """Whether some run shares too few questions with the baseline for any verdict."""
    return any(pair.detectable is None for pair in comparison.pairs if pair.a.runs[0] is comparison.baseline)
