import pytest

from conforming import InFull
from crossvet import Target


class TestVllm(InFull):
    runtime = "vllm"
    compared = 32

    @pytest.fixture(scope="class")
    @classmethod
    def target(cls, model):
        return Target(str(model), dtype="fp32", context=1024, info={"enforce_eager": True})
