"""Runs a question's checks. Only the calls go into the jail; expressions and verdicts stay outside."""

from types import SimpleNamespace
from typing import Any

from simpleeval import FeatureNotAvailable, FunctionNotDefined

from crossvet.errors import InputError, first_line
from crossvet.languages.calling import CodeFailed, SandboxedFunction
from crossvet.questions.function_checks.check import Check
from crossvet.questions.function_checks.credit import points
from crossvet.questions.function_checks.expressions import OVER_A_LIMIT, Evaluator
from crossvet.questions.grade import CheckOutcome, shown
from crossvet.records.rows import Cause
from crossvet.sandbox.program import SandboxError


class Checker:
    def __init__(self, function: SandboxedFunction) -> None:
        self._function = function
        self._has_called = False
        f = SimpleNamespace(
            name=function.name,
            args=[SimpleNamespace(name=name) for name in function.parameters],
            call=lambda *arguments: self._call(arguments),
        )
        self._evaluator = Evaluator(f)

    def run(self, check: Check) -> CheckOutcome:
        self._has_called = False
        try:
            got = self._evaluator.run(check)
            earned = points(check, got)
        except CodeFailed as failure:
            return CheckOutcome(shown(str(failure)), 0, failure.cause)
        except SandboxError:
            raise
        except Exception as error:  # such as `f.call()[2]` on a list of two
            # After a call, it may be the answer's result that took the check over a limit.
            if isinstance(error, FeatureNotAvailable | FunctionNotDefined) or (
                isinstance(error, OVER_A_LIMIT) and not self._has_called
            ):
                raise InputError(
                    f"The check {check.expression[:200]} cannot run ({first_line(error)}). Correct the suite."
                ) from error
            got, earned = f"{type(error).__name__}: {first_line(error)}", 0
        # A check that made no call was about the function's name or parameters.
        wrong: Cause = "wrong_result" if self._has_called else "wrong_signature"
        return CheckOutcome(shown(got), earned, None if earned == check.weight else wrong)

    def _call(self, arguments: tuple[object, ...]) -> Any:
        fresh, self._has_called = not self._has_called, True
        return self._function.call(*arguments, fresh=fresh)
