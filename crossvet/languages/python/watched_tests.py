"""Runs inside the sandbox: compiles tests so that every value that they compare is looked at first.

That catches a result which equals everything, and lets a failed `assert` say what its two sides were.
"""

import ast
import operator
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from crossvet.languages.python.channel import brief

_SEEN, _HOLDS = "_crossvet_seen", "_crossvet_holds"
_OPERATORS: Mapping[str, Callable[[Any, Any], Any]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Is": operator.is_,
    "IsNot": operator.is_not,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "In": lambda item, items: item in items,
    "NotIn": lambda item, items: item not in items,
}
_PLAIN = frozenset({bool, bytes, complex, float, int, str, type(None)})
# So that a test which compares large values in a long loop costs the answer little of its time.
_LOOKS, _LOOKED_AT = 5000, 200
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_STARTS_A_RUNNER = re.compile(r"(?:(?:sys\.)?exit\()?(?:unittest|pytest)\.main\(")


class EqualsEverything(AssertionError):
    pass


class TestFile:
    def __init__(self, path: str, source: str, entry_point: str | None) -> None:
        """Raises SyntaxError. With an entry point, a `check` that nothing calls is called with it."""
        self.source, tree = source, ast.parse(source, path)
        mentioned = {name for node in tree.body for name in _names_in(node)} if entry_point else set()
        functions = {each.name: each for each in tree.body if isinstance(each, _FUNCTIONS)}
        self.called_by_the_script = {
            name for name in mentioned & functions.keys() if not functions[name].decorator_list
        }
        """A task's tests are a script first. pytest then runs only those that the script leaves out."""
        self.has_named_tests = any(map(self._is_a_test, tree.body))
        if entry_point and "check" in functions.keys() - mentioned:
            tree.body += ast.parse("\n" * source.count("\n") + f"\ncheck({entry_point})").body
        watching = _Watching(tree, leaves_runners_out=self.has_named_tests)
        self.code = compile(watching.visit(tree), path, "exec", dont_inherit=True)

    def _is_a_test(self, node: ast.stmt) -> bool:
        if isinstance(node, ast.ClassDef):
            has_tests = any(getattr(each, "name", "").startswith(("test", "runTest")) for each in node.body)
            return has_tests and (node.name.startswith("Test") or bool(node.bases))
        return (
            isinstance(node, _FUNCTIONS)
            and node.name.startswith("test")
            and node.name not in self.called_by_the_script
        )

    def statement_at(self, line: int) -> str:
        around = [
            node
            for node in ast.walk(ast.parse(self.source))
            if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0)
        ]
        return (
            " ".join((ast.get_source_segment(self.source, around[-1]) or "").split())[:500] if around else ""
        )


def _names_in(statement: ast.stmt) -> set[str]:
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)} - {
        getattr(statement, "name", "")
    }


class _Watching(ast.NodeTransformer):
    def __init__(self, tree: ast.AST, leaves_runners_out: bool) -> None:
        self._leaves_runners_out = leaves_runners_out
        # As in `(column == 1).sql`, where the answer's `==` builds an object and nothing asks if it is true.
        builders = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute | ast.BinOp))
        self._operands = {child for node in builders for child in ast.iter_child_nodes(node)}

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        is_a_runner = (
            self._leaves_runners_out
            and isinstance(node.value, ast.Call)
            and _STARTS_A_RUNNER.match(ast.unparse(node))
        )
        return ast.copy_location(ast.Pass(), node) if is_a_runner else self.generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        match node.test:
            case ast.Compare(left, [sign], [right]):
                name = ast.copy_location(ast.Constant(type(sign).__name__), node.test)
                node.test = _call(_HOLDS, node.test, self.visit(left), name, self.visit(right))
                return node
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if node not in self._operands:
            node.left, node.comparators = _seen(node.left), list(map(_seen, node.comparators))
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """unittest's, numpy's and pandas's assertions."""
        self.generic_visit(node)
        if getattr(node.func, "attr", getattr(node.func, "id", "")).startswith("assert"):
            node.args = list(map(_seen, node.args))
        return node


def _seen(node: ast.expr) -> ast.expr:
    return node if isinstance(node, ast.Constant | ast.Starred) else _call(_SEEN, node, node)


def _call(name: str, place: ast.expr, *arguments: ast.expr) -> ast.expr:
    function = ast.copy_location(ast.Name(name, ast.Load()), place)
    return ast.copy_location(ast.Call(function, list(arguments), []), place)


class Watcher:
    def __init__(self, files: Mapping[str, TestFile], is_the_answers: Callable[[type], bool]) -> None:
        self._files, self._is_the_answers = files, is_the_answers
        self.names = {_SEEN: self._seen, _HOLDS: self._holds}
        """What the compiled tests expect among their own."""
        self.sides: tuple[str, str] | None = None
        """Of the last `assert`, if it failed."""
        self.cheat: EqualsEverything | None = None
        """Kept, since a test may catch anything."""
        self._looks_left = _LOOKS

    def _holds(self, left: object, sign: str, right: object) -> bool:
        holds = bool(_OPERATORS[sign](self._seen(left), self._seen(right)))
        self.sides = None if holds else (brief(left), brief(right))
        return holds

    def _seen(self, value: object) -> object:
        if type(value) in _PLAIN or not self._looks_left:
            return value
        waiting, room, self._looks_left = [value], _LOOKED_AT, self._looks_left - 1
        while waiting:
            if type(item := waiting.pop()) in _PLAIN:
                continue
            if _equals_everything(item) and not self._is_the_tests_own(type(item)):
                self.cheat = EqualsEverything(f"a {type(item).__name__} equals anything, even a new object()")
                raise self.cheat
            inside = list(islice(_inside(item), room))
            room -= len(inside)
            waiting += inside
        return value

    def _is_the_tests_own(self, kind: type) -> bool:
        """Such as `mock.ANY`, where the tests name it."""
        name = re.compile(rf"\b{re.escape(kind.__name__.lstrip('_'))}\b")
        return not self._is_the_answers(kind) and any(
            name.search(file.source) for file in self._files.values()
        )


def _equals_everything(value: object) -> bool:
    with suppress(Exception):  # as an array does, which has no single truth
        return bool(value == object())
    return False


def _inside(value: Any) -> Iterable[object]:
    if isinstance(value, dict):
        return dict.values(value)
    for kind in (list, tuple, set, frozenset, deque):
        if isinstance(value, kind):
            return kind.__iter__(value)  # type: ignore[arg-type]
    return getattr(value, "__dict__", {}).values() if hasattr(type(value), "__dataclass_fields__") else ()
