import pytest

from crossvet import Target
from crossvet.conformance import Conformance


class TestVllm(Conformance):
    runtime = "vllm"

    @pytest.fixture(scope="class")
    @classmethod
    def target(cls, model):
        return Target(str(model), dtype="fp32", context=1024, info={"enforce_eager": True})
