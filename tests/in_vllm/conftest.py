import os
from importlib.util import find_spec

import pytest

from helpers import VLLM_ENVIRONMENT, unavailable

os.environ.update(VLLM_ENVIRONMENT)


@pytest.fixture(scope="session", autouse=True)
def _installed():
    if not (spec := find_spec("vllm")) or not spec.origin:
        unavailable("vLLM is not installed; `make test-runtimes` installs it")
