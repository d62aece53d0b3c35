"""The tests that every runtime passes, for its author to run. Needs `crossvet[conformance]`."""

import pytest

pytest.register_assert_rewrite("crossvet.conformance.suite")

from crossvet.conformance.model import make_model  # noqa: E402
from crossvet.conformance.suite import Conformance  # noqa: E402

__all__ = ["Conformance", "make_model"]
