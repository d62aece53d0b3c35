"""What a Python statement binds, changes and uses."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from crossvet.languages.language import Function, Statement

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_EXAMPLE_CALLS = {"input", "exit", "quit", "sys.exit", "os._exit", "os.abort", "breakpoint", "testmod"}
_EXAMPLE_ATTRIBUTES = {"stdin", "argv", "parse_args", "mainloop", "serve_forever"}
_TEST_RUNNERS = {"cProfile", "doctest", "pdb", "pytest", "timeit", "unittest"}
_REPORTS = {"print", "pprint", "sleep", "pause", "wait", "run_forever"}


def describe(statement: ast.stmt, text: str) -> Statement:
    loaded = _as_it_loads([statement])
    functions = tuple(_functions(statement))
    own = _inside(loaded) if functions else loaded  # what happens when it runs
    everything = _at_any_depth(loaded)
    binds = _bound([statement])
    uses = _free([statement]) | (binds if isinstance(statement, ast.AugAssign) else set())
    if isinstance(statement, ast.For):
        uses -= _bound([statement.target]) - _free([statement.iter])
    runs = {_dotted(node.func) for node in own if isinstance(node, ast.Call)}
    # Only a call that is made for its effect, as `table.update(…)` is and `x = math.sqrt(2)` is not.
    effects = [
        node.value
        for node in everything
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and not _reports(node.value)
    ]
    passed = {argument.id for call in effects for argument in call.args if isinstance(argument, ast.Name)}
    imports = [node for node in loaded if isinstance(node, ast.Import | ast.ImportFrom)]
    is_fallback = isinstance(statement, ast.Try) and statement.body[0] in imports  # it may exit instead
    return Statement(
        text,
        binds=frozenset(binds),
        changes=frozenset(uses.intersection(_changed(everything, effects))),
        uses=frozenset(uses),
        runs=frozenset(runs),
        functions=functions,
        is_import=statement in imports,
        is_example=not isinstance(statement, _DEFINITIONS)
        and not is_fallback
        and _is_example(statement, loaded),
        is_setup=any(
            isinstance(node, ast.ImportFrom) and (node.module == "__future__" or node.names[0].name == "*")
            for node in imports
        )
        or (isinstance(statement, ast.Expr) and "sys.setrecursionlimit" in runs),
        acts=any(map(_acts, loaded)),
        passes=frozenset(uses & passed),
        reports=any(map(_reports, everything)),
        returns=any(isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) for node in own),
        is_placeholder=isinstance(statement, ast.Assign | ast.AnnAssign) and _is_empty(statement.value),
        methods=tuple(_methods(statement, uses)) if isinstance(statement, ast.ClassDef) else (),
    )


def _dotted(callee: ast.expr) -> str:
    match callee:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name(owner), name):
            return f"{owner}.{name}"
    return ""


def _reports(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", getattr(node.func, "attr", "")) in _REPORTS
    return isinstance(node, ast.Assert)


def _is_example(statement: ast.stmt, loaded: list[ast.AST]) -> bool:
    calls = {_dotted(node.func) for node in loaded if isinstance(node, ast.Call)}
    return (
        any(call in _EXAMPLE_CALLS or call.partition(".")[0] in _TEST_RUNNERS for call in calls)
        or any(isinstance(node, ast.Attribute) and node.attr in _EXAMPLE_ATTRIBUTES for node in loaded)
        or (isinstance(statement, ast.If) and "__name__" in _free([statement.test]))
        or (
            isinstance(statement, ast.While)
            and isinstance(statement.test, ast.Constant)
            and not any(isinstance(node, ast.Break) for node in loaded)
        )
    )


def _is_written_to(node: ast.AST) -> bool:
    return isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load)


def _acts(node: ast.AST) -> bool:
    if isinstance(node, _DEFINITIONS):
        return bool(node.decorator_list or getattr(node, "bases", None) or getattr(node, "keywords", None))
    return isinstance(node, ast.Call | ast.AugAssign) or _is_written_to(node)


def _changed(nodes: list[ast.AST], effects: list[ast.Call]) -> Iterator[str]:
    for call in effects:
        if isinstance(call.func, ast.Attribute):
            yield _root(call.func)
        elif _dotted(call.func) == "setattr":
            yield from map(_root, call.args[:1])
    for node in nodes:
        if isinstance(node, ast.Global):
            yield from node.names
        elif isinstance(node, _DEFINITIONS):  # as `@handlers.register` and a subclass do
            decorators = (getattr(each, "func", each) for each in node.decorator_list)
            yield from (_root(each) for each in decorators if isinstance(each, ast.Attribute))
            yield from map(_root, getattr(node, "bases", ()))
        elif _is_written_to(node):
            yield _root(node)


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _is_empty(value: ast.expr | None) -> bool:
    match value:
        case ast.List([]) | ast.Tuple([]) | ast.Dict([]) | ast.Call(ast.Name(), [], []):
            return True
    return isinstance(value, ast.Constant) and value.value in (None, 0, "", ...)


def _functions(statement: ast.stmt) -> Iterator[Function]:
    match statement:
        case ast.FunctionDef(name, arguments) | ast.AsyncFunctionDef(name, arguments):
            yield Function(name, tuple(_parameters(arguments)), _is_stub(statement))
        case ast.Assign([ast.Name(name)], ast.Lambda(arguments)) | ast.AnnAssign(
            ast.Name(name), _, ast.Lambda(arguments)
        ):
            yield Function(name, tuple(_parameters(arguments)))


def _is_stub(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    def does_nothing(statement: ast.stmt) -> bool:
        match statement:
            case ast.Pass() | ast.Expr(ast.Constant() | ast.Name()) | ast.Return(None | ast.Constant(None)):
                return True
            case ast.Raise(ast.expr() as error):  # with a decorator, it may be the default of a dispatch
                return _root(error) == "NotImplementedError" and not function.decorator_list
        return False

    values = (each.value for each in function.body if isinstance(each, ast.Expr))
    has_a_gap = any(isinstance(value, ast.Constant) and value.value is ... for value in values)
    return has_a_gap or all(map(does_nothing, function.body))


def _methods(owner: ast.ClassDef, taken: set[str]) -> Iterator[Statement]:
    """Each call gets a new instance, as on the sites whose answers take this form."""
    methods = {each.name: each for each in owner.body if isinstance(each, ast.FunctionDef)}
    if (init := methods.get("__init__")) and len(init.args.args) - len(init.args.defaults) > 1:
        return
    for name, method in methods.items():
        if name.startswith("_"):
            continue
        is_static = "staticmethod" in map(_dotted, method.decorator_list)
        parameters = tuple(_parameters(method.args)[0 if is_static else 1 :])
        entry = f"{owner.name}_{name}" if name in taken else ""  # the method may call another of its name
        siblings = {
            node.attr for node in ast.walk(method) if isinstance(node, ast.Attribute)
        } & methods.keys()
        yield Statement(
            f"def {entry or name}(*arguments):\n    return {owner.name}().{name}(*arguments)",
            binds=frozenset({entry or name}),
            uses=frozenset({owner.name}),
            runs=frozenset(f"{owner.name}.{each}" for each in siblings),
            functions=(Function(name, parameters, _is_stub(method), entry),),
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


def _inside(nodes: list[ast.AST]) -> list[ast.AST]:
    """The nodes in the bodies of the functions among these, outside any deeper function."""
    return _as_it_loads(part for node in nodes if isinstance(node, _FUNCTIONS) for part in _body(node))


def _at_any_depth(nodes: list[ast.AST]) -> list[ast.AST]:
    return nodes + _at_any_depth(_inside(nodes)) if nodes else []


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
