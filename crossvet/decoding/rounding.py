"""How far rounding can move one score past another. It needs no numpy, so that grading starts quickly."""

# docs/comparing.md says which were measured.
_SLACK = {"float32": 0.02, "float16": 0.15, "bfloat16": 0.75}
_QUANTISED_SLACK = 3.0


def slack(dtype: str) -> float:
    """In logits, or log-probability. `dtype` is as a run records it."""
    return _SLACK.get(dtype, _QUANTISED_SLACK)
