"""What holds of the eole runtime whether or not eole is installed."""

import sys

import pytest

from crossvet import InputError


def test_coverage_is_refused_before_the_model_is_looked_for(ask):
    with pytest.raises(InputError, match=r"coverage_penalty is unsupported.*crashes.*--runtime transformers"):
        ask("./no-such-model", "eole", ["a"], {"num_beams": 3, "coverage_penalty": "wu", "beta": 0.2})


def test_a_missing_eole_names_its_extra(ask, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "eole", None)
    with pytest.raises(InputError, match=r"crossvet\[eole\]"):
        ask("./no-such-model", "eole", ["a"], {})
    assert "crossvet[eole]" in cli("doctor", "--format", "json").stdout
