"""Runs inside the sandbox: compiles tests so that every value that they compare is looked at first.

That catches a result which equals everything, and lets a failed `assert` say what its two sides were.
"""

import ast
import operator
import re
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
_LOOKED_AT = 200  # items of a value, so that a test which compares large ones in a loop stays quick
_STARTS_A_RUNNER = re.compile(r"(?:(?:sys\.)?exit\()?(?:unittest|pytest)\.main\(")


class EqualsEverything(AssertionError):
    pass


class TestFile:
    def __init__(self, path: str, source: str, entry_point: str | None) -> None:
        """Raises SyntaxError. With an entry point, a `check` that nothing calls is called with it."""
        self.source, tree = source, ast.parse(source, path)
        mentioned = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        functions = [node for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
        self.helpers = {each.name for each in functions if each.name in mentioned and each.args.args}
        """Those that the tests call themselves, with arguments. Their names do not make them tests."""
        self.has_named_tests = any(map(self._is_a_test, tree.body))
        if entry_point and "check" in {each.name for each in functions} - mentioned:
            tree.body += ast.parse("\n" * source.count("\n") + f"\ncheck({entry_point})").body
        if self.has_named_tests:
            tree.body = [node for node in tree.body if not _starts_a_runner(node)]
        self.code = compile(_Watching().visit(tree), path, "exec", dont_inherit=True)

    def _is_a_test(self, node: ast.stmt) -> bool:
        if isinstance(node, ast.ClassDef):
            return any(getattr(member, "name", "").startswith("test") for member in node.body)
        name = getattr(node, "name", "")
        return name.startswith("test") and name not in self.helpers

    def statement_at(self, line: int) -> str:
        around = [
            node
            for node in ast.walk(ast.parse(self.source))
            if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0)
        ]
        return (
            " ".join((ast.get_source_segment(self.source, around[-1]) or "").split())[:500] if around else ""
        )


def _starts_a_runner(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and bool(_STARTS_A_RUNNER.match(ast.unparse(node)))


class _Watching(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        match node.test:
            case ast.Compare(left, [sign], [right]):
                name = ast.copy_location(ast.Constant(type(sign).__name__), node.test)
                node.test = _call(_HOLDS, node.test, self.visit(left), name, self.visit(right))
                return node
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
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

    def _holds(self, left: object, sign: str, right: object) -> bool:
        holds = bool(_OPERATORS[sign](self._seen(left), self._seen(right)))
        self.sides = None if holds else (brief(left), brief(right))
        return holds

    def _seen(self, value: object) -> object:
        waiting, room = [value], _LOOKED_AT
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
    for kind in (list, tuple, set, frozenset):
        if isinstance(value, kind):
            return kind.__iter__(value)  # type: ignore[arg-type]
    return getattr(value, "__dict__", {}).values() if hasattr(type(value), "__dataclass_fields__") else ()
