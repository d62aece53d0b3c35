import pytest

from choice_checks import GPT2, assert_samples, assert_winogrande
from crossvet import Target
from gguf_writer import write_gpt2


@pytest.fixture(scope="module")
def gpt2_gguf(tmp_path_factory):
    path = write_gpt2(GPT2, tmp_path_factory.mktemp("gguf") / "gpt2.gguf")
    yield str(path)
    path.unlink()


@pytest.mark.parametrize("batch_size", [1, 32])
def test_winogrande_scores_match_the_reference(gpt2_gguf, data, batch_size):
    assert_winogrande(Target(gpt2_gguf, batch_size=batch_size, context=256), "llamacpp", data, limit=8)


def test_the_samples_score_as_in_lm_evaluation_harness_with_characters_that_span_tokens(gpt2_gguf):
    assert_samples(Target(gpt2_gguf, context=256), "llamacpp")
