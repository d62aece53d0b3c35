"""The functions that a JavaScript statement defines."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from crossvet.languages.javascript.names import (
    DECLARATIONS,
    DECLARED,
    EXPRESSED,
    REPORTS,
    field,
    free_names,
    parameters_of,
    text_of,
    walk,
)
from crossvet.languages.language import Function, Statement

_EXPORTS = ("exports", "module.exports")


def methods_of(owner: Node, taken: set[str]) -> Iterator[Statement]:
    """Each call gets a new instance, as on the sites whose answers take this form."""
    title = text_of(field(owner, "name"))
    members = (each for each in field(owner, "body").named_children if each.type == "method_definition")
    methods = {text_of(field(each, "name")): each for each in members}
    constructor = methods.pop("constructor", None)
    needs_arguments = constructor and any(each.type == "identifier" for each in parameters_of(constructor))
    for name, method in methods.items():
        is_static = any(each.type == "static" for each in method.children)
        if not re.fullmatch(r"[a-zA-Z][\w$]*", name) or (needs_arguments and not is_static):
            continue
        entry = f"{title}_{name}" if name in taken else ""  # the method may call another of its name
        siblings = {
            text_of(each) for each in walk(field(method, "body")) if each.type == "property_identifier"
        }
        target = title if is_static else f"new {title}()"
        yield Statement(
            f"const {entry or name} = (...given) => {target}.{name}(...given);",
            binds=frozenset({entry or name}),
            uses=frozenset({title}),
            runs=frozenset(f"{title}.{each}" for each in siblings & methods.keys()),
            functions=(replace(as_function(name, method), entry=entry),),
        )


def as_function(name: str, node: Node) -> Function:
    def label(parameter: Node) -> str:
        plain = field(parameter, "left") if parameter.type == "assignment_pattern" else parameter
        return text_of(plain).removeprefix("...")

    body = field(node, "body")
    is_stub = body.type == "statement_block" and all(
        each.type in ("comment", "throw_statement") for each in body.named_children
    )
    parameters = parameters_of(node)
    optional = sum(each.type in ("assignment_pattern", "rest_pattern") for each in parameters)
    return Function(name, tuple(map(label, parameters)), is_stub, optional=optional)


def functions_of(node: Node) -> Iterator[tuple[str, Node]]:
    if node.type in DECLARED:
        yield text_of(field(node, "name")), node
    elif node.type in (*DECLARATIONS, "expression_statement"):
        for binding in node.named_children:
            fields = ("name", "value") if binding.type == "variable_declarator" else ("left", "right")
            name, value = (field(binding, each) for each in fields)
            if name.type == "identifier" and (function := _function_in(value)):
                yield text_of(name), function


def _function_in(value: Node) -> Node | None:
    """The function that a value stands for: itself, `memoize(f)`'s f, or what `(() => f)()` returns."""
    while value.type == "parenthesized_expression":
        value = value.named_children[0]
    if value.type != "call_expression":
        return value if value.type in EXPRESSED else None
    callee, arguments = field(value, "function"), field(value, "arguments").named_children
    if callee.type == "identifier":
        wraps = arguments and arguments[0].type in EXPRESSED and text_of(callee) not in REPORTS
        return arguments[0] if wraps else None
    if callee.type != "parenthesized_expression":
        return None
    body = field(callee.named_children[0], "body")
    returned = (each.named_children for each in body.named_children if each.type == "return_statement")
    inner = {text_of(field(each, "name")): each for each in body.named_children if each.type in DECLARED}
    values = (inner.get(text_of(each), each) for values in (*returned, [body]) for each in values)
    return next((each for each in values if each.type in (*EXPRESSED, *DECLARED)), None)


def exported_function(node: Node) -> Statement | None:
    """`module.exports = function f() {}` and `exports.f = () => {}` define `f`."""
    if node.type != "expression_statement" or node.named_children[0].type != "assignment_expression":
        return None
    target, value = (field(node.named_children[0], side) for side in ("left", "right"))
    owner, _, name = text_of(target).rpartition(".")
    if value.type not in EXPRESSED:
        return None
    if text_of(target) in _EXPORTS and (own_name := value.child_by_field_name("name")):
        name = text_of(own_name)
    elif owner not in _EXPORTS:
        return None
    return Statement(
        f"const {name} = {text_of(node)}",
        binds=frozenset({name}),
        uses=frozenset(free_names(value)),
        functions=(as_function(name, value),),
    )
