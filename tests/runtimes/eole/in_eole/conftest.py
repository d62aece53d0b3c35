from importlib.util import find_spec

import pytest

from helpers import unavailable


@pytest.fixture(scope="session", autouse=True)
def _installed():
    if not (spec := find_spec("eole")) or not spec.origin:
        unavailable("eole is not installed; `make test-runtimes` installs it")
