"""Runs inside the sandbox: has pytest run the tests that have names, unittest's among them."""

import os
import sys
import unittest
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from crossvet.languages.python.channel import brief
from crossvet.languages.python.trial import Trial

_UNUSED_PLUGINS = (
    *("cacheprovider", "doctest", "faulthandler", "junitxml", "pastebin", "setuponly"),
    *("setupplan", "stepwise", "threadexception", "unraisableexception"),
)
_OPTIONS = (
    *(f"-pno:{name}" for name in _UNUSED_PLUGINS),
    *(f"--config-file={os.devnull}", "--rootdir=.", "--confcutdir=.", "--basetemp=.tmp"),
    *("--assert=plain", "--capture=no", "--tb=no", "-qqq", "--no-header", "--no-summary", "--color=no"),
)
_WARM_UP = """
import pytest, unittest
class TestCase(unittest.TestCase):
    def test(self): pass
@pytest.mark.parametrize("n", [1])
def test(n): assert n == 2
"""
_SKIPS = (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)


def warm_up() -> None:
    """What pytest imports and sets up on first use is then done once, and not in each child."""
    path = sys.path.copy()
    Path("test_warm_up.py").write_text(_WARM_UP)
    if (status := pytest.main([*_OPTIONS, "test_warm_up.py"])) != pytest.ExitCode.TESTS_FAILED:
        raise ValueError(f"pytest {pytest.__version__} does not run in it, and ends with the status {status}")
    sys.stdout.flush()
    sys.path[:] = path
    sys.modules.pop("test_warm_up", None)
    sys.path_importer_cache.pop(str(Path.cwd()), None)


def run(trial: Trial) -> None:
    pytest.main([*_OPTIONS, *trial.tests], plugins=[_Plugin(trial)])


class _Plugin:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._outcome: dict[str, Any] = {}

    @pytest.fixture
    def candidate(self, request: pytest.FixtureRequest) -> Any:
        """HumanEval's name for the function."""
        return self._trial.candidate(request.module)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str, obj: object) -> Any:
        """An answer's own tests are not the suite's."""
        file = self._trial.tests.get(str(collector.path))
        is_left_out = self._trial.answers_names.get(name, self) is obj or (
            file and name in file.called_by_the_script
        )
        return [] if is_left_out and isinstance(collector, pytest.Module) else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        """pytest would take an exit or a skip in the answer for the suite's own."""
        if not isinstance(collector, pytest.Module):
            return None
        try:
            with self._trial.noting_use():
                collector.obj  # noqa: B018 (imports it)
        except BaseException as error:
            is_wrapped = isinstance(error, pytest.Collector.CollectError)
            self._trial.tell(**self._trial.failure((is_wrapped and error.__cause__) or error))
            return pytest.CollectReport(collector.nodeid, "failed", "", [])
        return None

    def pytest_exception_interact(self, node: object, call: pytest.CallInfo[Any]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            self._trial.tell(uncollected=call.excinfo.exconly()[:300])

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._trial.tell(tests=[self._name(item) for item in session.items])

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        with self._trial.noting_use():
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """For the set-up, the call, each subtest and the tear-down. The first failure stands."""
        vars(item).update(repr_failure=lambda *_, **__: "")  # which costs more than most tests
        raised = call.excinfo  # which pytest replaces, if it is unittest's skip
        report = yield
        if not self._outcome or "is_skipped" in self._outcome:
            self._outcome = self._outcome_of(report, raised or call.excinfo) or self._outcome
        if call.when == "teardown":
            outcome, self._outcome = self._outcome, {}
            if "detail" in outcome and (cases := getattr(item, "callspec", None)):
                given = ", ".join(f"{name}={brief(value)}" for name, value in cases.params.items())
                outcome["detail"] += f", with {given}"
            self._trial.tell(test=self._name(item), **outcome)
        return report

    def _outcome_of(self, report: pytest.TestReport, raised: Any) -> dict[str, Any]:
        if raised is None:
            return {"cause": "wrong_result", "detail": str(report.longrepr)[:300]} if report.failed else {}
        error = raised.value
        error = error.__context__ if isinstance(error.__context__, unittest.SkipTest) else error
        is_answers_skip = isinstance(error, _SKIPS) and self._trial.came_from_the_answer(error)
        if not report.failed and not is_answers_skip:
            return {"is_skipped": True}
        if isinstance(error, pytest.FixtureLookupError):
            return {"broken": f"there is no fixture '{error.argname}'"}
        if "async def functions are not natively supported" in str(error):
            return {"broken": "an async test needs pytest-asyncio among the packages, or asyncio.run"}
        with suppress(MemoryError):
            return self._trial.failure(error)
        return {"cause": "memory", "detail": "MemoryError"}

    def _name(self, item: pytest.Item) -> str:
        return item.nodeid if len(self._trial.tests) > 1 else item.nodeid.partition("::")[2]
