"""The functions that a Python statement defines."""

import ast
from collections.abc import Iterator

from crossvet.languages.language import Function, Statement
from crossvet.languages.python.names import dotted_name, free_names, parameter_names, root_name


def functions_of(statement: ast.stmt) -> Iterator[Function]:
    match statement:
        case ast.FunctionDef(name, arguments) | ast.AsyncFunctionDef(name, arguments):
            yield Function(
                name, tuple(parameter_names(arguments)), _is_stub(statement), optional=_optional(arguments)
            )
        case ast.Assign([ast.Name(name)], ast.Lambda(arguments)) | ast.AnnAssign(
            ast.Name(name), _, ast.Lambda(arguments)
        ):
            yield Function(name, tuple(parameter_names(arguments)), optional=_optional(arguments))
        case ast.If(test, body, others) if "__name__" not in free_names([test]):
            yield from (function for each in (*body, *others) for function in functions_of(each))
        case ast.Try(body, handlers):  # a fallback for an import
            inside = (*body, *(each for handler in handlers for each in handler.body))
            yield from (function for each in inside for function in functions_of(each))


def _optional(arguments: ast.arguments) -> int:
    gathering = (arguments.vararg, arguments.kwarg)
    return len(arguments.defaults) + sum(map(bool, (*arguments.kw_defaults, *gathering)))


def _is_stub(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    def does_nothing(statement: ast.stmt) -> bool:
        match statement:
            case ast.Pass() | ast.Expr(ast.Constant() | ast.Name()) | ast.Return(None | ast.Constant(None)):
                return True
            case ast.Raise(ast.expr() as error):  # with a decorator, it may be the default of a dispatch
                return root_name(error) == "NotImplementedError" and not function.decorator_list
        return False

    values = (each.value for each in function.body if isinstance(each, ast.Expr))
    has_a_gap = any(isinstance(value, ast.Constant) and value.value is ... for value in values)
    return has_a_gap or all(map(does_nothing, function.body))


def methods_of(owner: ast.ClassDef, taken: set[str]) -> Iterator[Statement]:
    """Each call gets a new instance, as on the sites whose answers take this form."""
    methods = {each.name: each for each in owner.body if isinstance(each, ast.FunctionDef)}
    if (init := methods.get("__init__")) and len(init.args.args) - len(init.args.defaults) > 1:
        return
    for name, method in methods.items():
        if name.startswith("_"):
            continue
        is_static = "staticmethod" in map(dotted_name, method.decorator_list)
        parameters = tuple(parameter_names(method.args)[0 if is_static else 1 :])
        entry = f"{owner.name}_{name}" if name in taken else ""  # the method may call another of its name
        siblings = {
            node.attr for node in ast.walk(method) if isinstance(node, ast.Attribute)
        } & methods.keys()
        yield Statement(
            f"def {entry or name}(*arguments):\n    return {owner.name}().{name}(*arguments)",
            binds=frozenset({entry or name}),
            uses=frozenset({owner.name}),
            runs=frozenset(f"{owner.name}.{each}" for each in siblings),
            functions=(Function(name, parameters, _is_stub(method), entry, _optional(method.args)),),
        )
