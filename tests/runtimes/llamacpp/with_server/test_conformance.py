import pytest

from conforming import InBrief, InFull
from crossvet import Target


class TestLlamaCpp(InFull):
    runtime = "llamacpp"
    compared = 31

    @pytest.fixture(scope="class")
    @classmethod
    def target(cls, tiny_gguf):
        return Target(str(tiny_gguf), dtype="fp32")


class TestLlamaCppJoined(InBrief):
    runtime = "llamacpp"
    compared = 31

    @pytest.fixture(scope="class")
    @classmethod
    def target(cls, serve, tiny_gguf):
        with serve(tiny_gguf) as url:
            yield Target("tiny", base_url=f"{url}/v1")


class TestOpenAIAsLlamaCpp(InBrief):
    runtime = "openai"
    compared = 16

    @pytest.fixture(scope="class")
    @classmethod
    def target(cls, serve, tiny_gguf):
        with serve(tiny_gguf) as url:
            yield Target("tiny", base_url=url, info={"dialect": "llama.cpp"})
