"""The conformance suite, as the bundled runtimes take it."""

import hashlib

import pytest

from crossvet import load_params
from crossvet.conformance import Conformance
from crossvet.conformance.reference import Reference
from crossvet.conformance.suite import BEAMS, GREEDY, SAMPLING
from remembering import remembered


class SharedReference(Reference):
    def __init__(self, model):
        super().__init__(model)
        files = ("model.safetensors", "tokenizer.json", "chat_template.jinja")
        self._digest = hashlib.sha256(b"".join((model / name).read_bytes() for name in files)).hexdigest()

    def greedy(self, prompt, params):
        return remembered(super().greedy, prompt, params, model=self._digest)

    def beams(self, prompt, params):
        return remembered(super().beams, prompt, params, model=self._digest)


class InFull(Conformance):
    compared: int
    """How many of the 33 cases of decoding its ledger calls exact. A weaker claim would only add a skip."""

    def test_as_many_cases_as_ever_are_compared(self, subject):
        cases = [load_params({"max_new_tokens": 40, **keys}) for keys in (*GREEDY, *BEAMS, *SAMPLING)]
        compared = sum(not subject.inexact_keys(case) for case in cases)
        assert (compared, len(cases)) == (self.compared, 33), f"{compared} of {len(cases)} are compared"

    @pytest.fixture(scope="class")
    @classmethod
    def reference(cls, model):
        return SharedReference(model)


class InBrief(InFull):
    """For a second way to an engine that is tested in full. These cases still send each sampling key."""

    draws = 200

    @pytest.mark.parametrize("keys", [SAMPLING[0], SAMPLING[6], SAMPLING[7]], ids=str)
    def test_first_token_frequencies(self, subject, reference, keys):
        super().test_first_token_frequencies(subject, reference, keys)

    @pytest.mark.parametrize("keys", [*BEAMS[:3], BEAMS[7]], ids=str)
    def test_beams_in_a_mixed_batch(self, subject, reference, keys):
        super().test_beams_in_a_mixed_batch(subject, reference, keys)
