"""What every runtime that scores is held to."""

import json

import pytest

import crossvet
from helpers import ROOT, read

GPT2 = "openai-community/gpt2"
SAMPLES = ROOT / "tests/samples"


def scored(suite, target, runtime, limit=None):
    answers = crossvet.interview(crossvet.prepare(suite, limit=limit), target, runtime=runtime)
    return read(answers), crossvet.evaluate(answers)


def assert_winogrande(target, runtime, data, limit=None):
    rows, graded = scored("winogrande", target, runtime, limit)
    reference = read(data / "winogrande/gpt2-reference.ndjson")[:limit]
    assert len(rows) == len(reference)
    for row, expected in zip(rows, reference, strict=True):
        assert row["loglikelihoods"] == pytest.approx(expected["loglikelihoods"], abs=0.01), row["name"]
    return graded


def assert_samples(target, runtime):
    """The expected values are the output of benchmarks/choice_lm_eval.py."""
    for name, expected in json.loads((SAMPLES / "lm-eval-gpt2.json").read_text()).items():
        rows, graded = scored(SAMPLES / name, target, runtime)
        for row, own in zip(rows, expected["loglikelihoods"], strict=True):
            assert row["loglikelihoods"] == pytest.approx(own, abs=0.01), row["name"]
        [score] = graded.choices.to_json().values()
        assert score["accuracy"] == pytest.approx(expected["acc"])
        assert score["standard_error"] == pytest.approx(expected["acc_stderr"])
        assert score["normalised_accuracy"] == pytest.approx(expected.get("acc_norm"))
