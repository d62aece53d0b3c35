import pytest

from choice_checks import GPT2, assert_winogrande
from crossvet import Target


@pytest.mark.parametrize("batch_size", [1, 32])
def test_winogrande_scores_match_the_reference(data, batch_size):
    assert_winogrande(Target(GPT2, batch_size=batch_size), "vllm", data, limit=16)
