"""Works out a check's expression, within a budget."""

import ast
from collections.abc import Callable
from types import BuiltinMethodType, MethodDescriptorType, SimpleNamespace
from typing import Any

from simpleeval import (
    DEFAULT_OPERATORS,
    EvalWithCompoundTypes,
    FeatureNotAvailable,
    IterableTooLong,
    NumberTooHigh,
)

from crossvet.budget import METHODS, Budget, OverBudget
from crossvet.questions.function_checks.check import CHECK_FUNCTIONS, Check

OVER_A_LIMIT = (OverBudget, IterableTooLong, NumberTooHigh)

_SIGNS = {ast.Mult: "*", ast.Pow: "**", ast.Mod: "%"}
_USES_OF_A_RESULT = 10


class Evaluator(EvalWithCompoundTypes):  # type: ignore[misc]
    def __init__(self, f: SimpleNamespace) -> None:
        def call(*arguments: object) -> object:
            self._budget.allow_for(result := f.call(*arguments), _USES_OF_A_RESULT)
            return result

        metered = {kind: self._metered(sign, DEFAULT_OPERATORS[kind]) for kind, sign in _SIGNS.items()}
        types = {name: kind for name, kind in CHECK_FUNCTIONS.items() if isinstance(kind, type)}
        names = {"f": SimpleNamespace(name=f.name, args=f.args, call=call), **types}
        super().__init__(DEFAULT_OPERATORS | metered, names=names)
        # A call looks here, and any other use in `names` first: `isinstance` needs the types as they are.
        self.functions = {name: self._metered(name, each) for name, each in CHECK_FUNCTIONS.items()}
        self._budget = Budget()

    def run(self, check: Check) -> Any:
        self._budget = Budget()
        return self.eval(check.expression, check.tree)

    def _eval(self, node: ast.AST) -> Any:
        if isinstance(node, ast.FormattedValue) and node.format_spec:
            layout, value = self._eval(node.format_spec), self._eval(node.value)
            return self._metered("format", lambda *_: format(value, layout))(layout, value)
        value = super()._eval(node)
        # Wrapped where it is looked up, since `max(…, key=text.ljust)` calls it out of sight.
        if isinstance(node, ast.Attribute) and isinstance(value, BuiltinMethodType | MethodDescriptorType):
            if node.attr not in METHODS:
                raise FeatureNotAvailable(f"a check may not use the method '{node.attr}'")
            return self._metered(node.attr, value, *([value.__self__] if hasattr(value, "__self__") else []))
        return value if isinstance(node, ast.Expr) else self._budget.pay_for(value)

    def _metered(self, name: str, function: Callable[..., Any], *owner: object) -> Callable[..., Any]:
        def run(*arguments: object, **named: object) -> Any:
            self._budget.foresee(name, [*owner, *arguments, *named.values()])
            return function(*arguments, **named)

        return run
