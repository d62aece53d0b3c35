"""What a Python statement binds, changes and uses."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from crossvet.languages.language import Function, Statement

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_EXAMPLE_CALLS = {"print", "pprint", "input", "exit", "quit"}


def describe(statement: ast.stmt, text: str) -> Statement:
    loaded = _as_it_loads([statement])
    calls = [node.func for node in loaded if isinstance(node, ast.Call)]
    runs = {call.id for call in calls if isinstance(call, ast.Name)}
    methods = [call for call in calls if isinstance(call, ast.Attribute)]
    targets = [
        node
        for node in loaded
        if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store)
    ]
    # Only a method that is called for its effect, as `table.update(…)` is and `x = math.sqrt(2)` is not.
    effects = [
        node.value.func for node in loaded if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    ]
    imports = [node for node in loaded if isinstance(node, ast.Import | ast.ImportFrom)]
    binds = _bound([statement])
    uses = _free([statement]) | (binds if isinstance(statement, ast.AugAssign) else set())
    is_definition = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    return Statement(
        text,
        binds=frozenset(binds),
        changes=frozenset() if is_definition else frozenset(_roots([*targets, *effects])),
        uses=frozenset(uses),
        runs=frozenset(runs),
        functions=tuple(_functions(statement)),
        is_import=statement in imports,
        is_example=not is_definition
        and (
            bool(runs & _EXAMPLE_CALLS)
            or (isinstance(statement, ast.If) and "__name__" in _free([statement.test]))
            or any(isinstance(node, ast.Attribute) and node.attr in ("stdin", "argv") for node in loaded)
        ),
        is_setup=any(
            isinstance(node, ast.ImportFrom) and (node.module == "__future__" or node.names[0].name == "*")
            for node in imports
        )
        or (
            isinstance(statement, ast.Expr) and any(method.attr == "setrecursionlimit" for method in methods)
        ),
    )


def _functions(statement: ast.stmt) -> Iterator[Function]:
    match statement:
        case (
            ast.FunctionDef(name, arguments)
            | ast.AsyncFunctionDef(name, arguments)
            | ast.Assign([ast.Name(name)], ast.Lambda(arguments))
            | ast.AnnAssign(ast.Name(name), _, ast.Lambda(arguments))
        ):
            body = getattr(statement, "body", None)
            yield Function(name, tuple(_parameters(arguments)), bool(body and all(map(_does_nothing, body))))


def _does_nothing(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Pass) or (
        isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant | ast.Name)
    )


def _parameters(arguments: ast.arguments) -> list[str]:
    declared = (
        *arguments.posonlyargs,
        *arguments.args,
        arguments.vararg,
        *arguments.kwonlyargs,
        arguments.kwarg,
    )
    return [parameter.arg for parameter in declared if parameter]


def _body(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> list[ast.AST]:
    return [function.body] if isinstance(function, ast.Lambda) else list(function.body)


@cache
def _fields_with_code(kind: Any) -> list[str]:
    skipped = ["ctx", "op", "ops", "id", "type_comment", *(["body"] if kind in _FUNCTIONS else [])]
    return [] if kind is ast.Constant else [field for field in kind._fields if field not in skipped]


def _as_it_loads(nodes: Iterable[ast.AST], skip: tuple[type[ast.AST], ...] = ()) -> list[ast.AST]:
    """Every node outside the bodies of functions, and outside nodes of the kinds to skip.

    With `ast.iter_child_nodes`, this walk was a third of the main process's work on an answer.
    """
    found = list(nodes)
    for node in found:
        kind: Any = type(node)
        if kind not in skip:
            for field in _fields_with_code(kind):
                if isinstance(child := getattr(node, field), list):
                    found += [each for each in child if isinstance(each, ast.AST)]
                elif isinstance(child, ast.AST):
                    found.append(child)
    return found


def _bound(nodes: Iterable[ast.AST]) -> set[str]:
    names, outer = set(), set()
    for node in _as_it_loads(nodes, skip=(ast.ClassDef, *_COMPREHENSIONS)):
        match node:
            case (
                ast.Name(name, ast.Store())
                | ast.FunctionDef(name)
                | ast.AsyncFunctionDef(name)
                | ast.ClassDef(name)
            ):
                names.add(name)
            case ast.alias(name, renamed):
                names.add(renamed or name.partition(".")[0])
            case ast.Global(declared):
                outer.update(declared)
    return names - outer


def _free(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in _as_it_loads(nodes, skip=_COMPREHENSIONS):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.Global):
            names.update(node.names)
        elif isinstance(node, _FUNCTIONS):
            names |= _free(_body(node)) - _bound(_body(node)) - set(_parameters(node.args))
        elif isinstance(node, _COMPREHENSIONS):
            names |= _free(ast.iter_child_nodes(node)) - _bound(loop.target for loop in node.generators)
    return names


def _roots(expressions: Iterable[ast.expr]) -> Iterator[str]:
    for expression in expressions:
        root = expression
        while isinstance(root, ast.Subscript | ast.Attribute):
            root = root.value
        if isinstance(root, ast.Name) and root is not expression:
            yield root.id
