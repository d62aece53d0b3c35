import os
from importlib.util import find_spec

import pytest

from helpers import VLLM_ENVIRONMENT, unavailable

os.environ.update(VLLM_ENVIRONMENT)


@pytest.fixture(scope="session", autouse=True)
def _installed():
    if not (spec := find_spec("vllm")) or not spec.origin:
        unavailable("vLLM is not installed; `make test-runtimes` installs it")


@pytest.fixture(scope="session", autouse=True)
def _inspects_in_process(_installed):
    """vLLM starts a Python to look at each architecture, which takes longer than the test itself."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vllm.model_executor.models.registry._run_in_subprocess", lambda inspect: inspect())
        yield
