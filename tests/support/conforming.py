"""The conformance suite, as the bundled runtimes take it."""

import hashlib

import pytest

from crossvet.conformance import Conformance
from crossvet.conformance.reference import Reference
from crossvet.conformance.suite import BEAMS, SAMPLING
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
