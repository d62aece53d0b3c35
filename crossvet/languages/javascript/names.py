"""What a JavaScript statement binds, changes and uses."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from crossvet.languages.language import Function, Statement

BUILT_IN_NAMES = frozenset(
    {
        "Array",
        "BigInt",
        "Boolean",
        "Date",
        "JSON",
        "Map",
        "Math",
        "Number",
        "Object",
        "RegExp",
        "Set",
        "String",
    }
)

_DECLARED = ("function_declaration", "generator_function_declaration")
_EXPRESSED = ("function_expression", "generator_function", "arrow_function")
_FUNCTIONS = (*_DECLARED, *_EXPRESSED, "method_definition")
_DECLARATIONS = ("lexical_declaration", "variable_declaration")
_ASSIGNMENTS = ("assignment_expression", "augmented_assignment_expression")
_EXAMPLE_CALL = re.compile(r"(?:alert|prompt)$|(?:document|process|readline|window)\.")
_REPORTS = {"assert", "Atomics", "console", "describe", "expect", "it", "setInterval", "setTimeout", "test"}
_CALLS = ("call_expression", "new_expression")
_WRITES = (*_ASSIGNMENTS, "update_expression")
_WRITING_CALLS = ("Object.assign", "Object.defineProperty", "Object.defineProperties")
_ONLY_IN_A_FUNCTION = ("await_expression", "return_statement")
_ENDLESS = re.compile(r"while\s*\(\s*(?:true|1)\s*\)|for\s*\(\s*;\s*;\s*\)")
_PLACEHOLDER = re.compile(r"""\w+ [\w$]+(?:\s*=\s*(?:null|undefined|0|""|''|\[\]|\{\}|new \w+\(\)))?;?""")
_VALUES = ("array", "identifier", "jsx_element", "member_expression", "number")
_EXPORTS = ("exports", "module.exports")


def is_prose(node: Node) -> bool:
    """`Output: 5`, `Done` and `5 * 4` all parse."""
    if node.type == "expression_statement":
        return node.named_children[0].type in _VALUES
    return node.type in ("labeled_statement", "return_statement")


def describe(node: Node) -> Statement:
    # The runner loads a script, so it needs a module's imports and exports in their older form.
    if node.type == "import_statement":
        return _import(node)
    if node.type == "export_statement":
        declaration = node.child_by_field_name("declaration")
        return describe(declaration) if declaration else Statement("")
    if exported := _exported_function(node):
        return exported

    loaded, everything = list(_as_it_loads(node)), list(_walk(node))
    defined = list(_functions(node))
    # What happens when it runs.
    inside = [each for _, function in defined for each in _as_it_loads(_field(function, "body"))] or loaded
    assigned = [_field(each, "left") for each in loaded if each.type in _ASSIGNMENTS]
    called = {_text(_callee(each))[:80] for each in loaded if each.type in _CALLS}
    effects = [call for call in _effects(everything) if _root(_callee(call)) not in _REPORTS]
    passed = {_text(each) for call in effects for each in _field(call, "arguments").named_children}
    own = set() if node.type in (*_DECLARATIONS, *_DECLARED, "class_declaration") else _declared(node)
    uses = _free(node) - own
    text = _text(node)
    return Statement(
        text
        if text.endswith(";") or node.type not in (*_DECLARATIONS, "expression_statement")
        else text + ";",
        binds=frozenset(
            _declared(node) - own | {_text(name) for name in assigned if name.type == "identifier"}
        ),
        changes=frozenset(uses.intersection(_changed(everything, effects))),
        uses=frozenset(uses),
        runs=frozenset(_run_by(each) for each in inside if each.type in _CALLS),
        functions=tuple(_function(name, function) for name, function in defined),
        is_import=node.type in _DECLARATIONS and called == {"require"},
        is_example=any(map(_EXAMPLE_CALL.match, called))
        or (text.startswith("if") and "require.main" in text)
        or any(each.type in _ONLY_IN_A_FUNCTION for each in loaded)
        or bool(_ENDLESS.match(text) and "break" not in text),
        is_setup=text.strip("\"';") == "use strict"
        or any(".prototype." in _text(target) and _root(target) in BUILT_IN_NAMES for target in assigned),
        acts=any(each.type in (*_CALLS, *_WRITES, "class_static_block") for each in loaded)
        or text.startswith("delete "),
        passes=frozenset(uses & passed),
        reports=bool(uses & _REPORTS) or ("Date" in uses and text.startswith("while")),
        returns=any(each.type in ("return_statement", "yield_expression") for each in inside),
        is_placeholder=bool(_PLACEHOLDER.fullmatch(text)),
        methods=tuple(_methods(node, uses)) if node.type == "class_declaration" else (),
    )


def _callee(call: Node) -> Node:
    return _field(call, "function" if call.type == "call_expression" else "constructor")


def _run_by(call: Node) -> str:
    callee = _callee(call)
    is_named = _field(callee, "object").type == "identifier"
    return _text(callee).removesuffix(".call").removesuffix(".apply") if is_named else ""


def _effects(nodes: list[Node]) -> Iterator[Node]:
    """Calls made for their effect. Found from above, since tree-sitter seeks a parent from the root."""
    ends = (
        node.named_children[-1] for node in nodes if node.type in ("expression_statement", "arrow_function")
    )
    return (each for each in ends if each.type == "call_expression")


def _changed(nodes: list[Node], effects: list[Node]) -> Iterator[str]:
    for call in effects:
        if _text(callee := _callee(call)) in _WRITING_CALLS:
            yield from map(_root, _field(call, "arguments").named_children[:1])
        elif callee.type != "identifier":
            yield _root(callee)
    yield from (_root(node.named_children[0]) for node in nodes if node.type in _WRITES)


def _methods(owner: Node, taken: set[str]) -> Iterator[Statement]:
    """Each call gets a new instance, as on the sites whose answers take this form."""
    title = _text(_field(owner, "name"))
    members = (each for each in _field(owner, "body").named_children if each.type == "method_definition")
    methods = {_text(_field(each, "name")): each for each in members}
    constructor = methods.pop("constructor", None)
    needs_arguments = constructor and any(each.type == "identifier" for each in _parameters(constructor))
    for name, method in methods.items():
        is_static = any(each.type == "static" for each in method.children)
        if not re.fullmatch(r"[a-zA-Z][\w$]*", name) or (needs_arguments and not is_static):
            continue
        entry = f"{title}_{name}" if name in taken else ""  # the method may call another of its name
        siblings = {
            _text(each) for each in _walk(_field(method, "body")) if each.type == "property_identifier"
        }
        target = title if is_static else f"new {title}()"
        yield Statement(
            f"const {entry or name} = (...given) => {target}.{name}(...given);",
            binds=frozenset({entry or name}),
            uses=frozenset({title}),
            runs=frozenset(f"{title}.{each}" for each in siblings & methods.keys()),
            functions=(replace(_function(name, method), entry=entry),),
        )


def _text(node: Node) -> str:
    return (node.text or b"").decode()


def _field(node: Node, name: str) -> Node:
    return node.child_by_field_name(name) or node


def _root(node: Node) -> str:
    while node.type in ("member_expression", "subscript_expression"):
        node = _field(node, "object")
    return _text(node) if node.type == "identifier" else ""


def _walk(node: Node, skip: tuple[str, ...] = ()) -> Iterator[Node]:
    stack = [node]
    while stack:
        yield (current := stack.pop())
        if current.type not in skip:
            stack += current.named_children


def _as_it_loads(node: Node) -> Iterator[Node]:
    return _walk(node, skip=_FUNCTIONS)


def _pattern_names(pattern: Node) -> Iterator[str]:
    stack = [pattern]
    while stack:
        node = stack.pop()
        if node.type in ("identifier", "shorthand_property_identifier_pattern"):
            yield _text(node)
        elif node.type.endswith("assignment_pattern"):
            stack.append(_field(node, "left"))
        else:
            stack += reversed(node.named_children)


def _declared(node: Node) -> set[str]:
    """The names declared here outside any function. Blocks are not told apart."""
    names: set[str] = set()
    for each in _as_it_loads(node):
        if each.type in ("variable_declarator", "class_declaration", *_DECLARED):
            names.update(_pattern_names(_field(each, "name")))
        elif each.type == "for_in_statement":
            names.update(_pattern_names(_field(each, "left")))
        elif (start := each.child_by_field_name("initializer")) and start.type == "assignment_expression":
            names.update(_pattern_names(_field(start, "left")))  # a loop's counter, declared or not
    return names


def _free(node: Node) -> set[str]:
    names = set()
    stack: list[tuple[Node, frozenset[str]]] = [(node, frozenset())]
    while stack:
        current, local = stack.pop()
        if current.type in _FUNCTIONS:
            local = local.union(
                _declared(_field(current, "body")), *map(_pattern_names, _parameters(current))
            )
        if current.type in ("identifier", "shorthand_property_identifier") and _text(current) not in local:
            names.add(_text(current))
        declared_name = current.child_by_field_name("name")
        stack += ((child, local) for child in current.named_children if child != declared_name)
    return names


def _parameters(function: Node) -> list[Node]:
    if single := function.child_by_field_name("parameter"):
        return [single]
    return [node for node in _field(function, "parameters").named_children if node.type != "comment"]


def _function(name: str, node: Node) -> Function:
    def label(parameter: Node) -> str:
        plain = _field(parameter, "left") if parameter.type == "assignment_pattern" else parameter
        return _text(plain).removeprefix("...")

    body = _field(node, "body")
    is_stub = body.type == "statement_block" and all(
        each.type in ("comment", "throw_statement") for each in body.named_children
    )
    return Function(name, tuple(map(label, _parameters(node))), is_stub)


def _functions(node: Node) -> Iterator[tuple[str, Node]]:
    if node.type in _DECLARED:
        yield _text(_field(node, "name")), node
    elif node.type in (*_DECLARATIONS, "expression_statement"):
        for binding in node.named_children:
            fields = ("name", "value") if binding.type == "variable_declarator" else ("left", "right")
            name, value = (_field(binding, field) for field in fields)
            if name.type == "identifier" and (function := _function_in(value)):
                yield _text(name), function


def _function_in(value: Node) -> Node | None:
    """The function that a value stands for: itself, `memoize(f)`'s f, or what `(() => f)()` returns."""
    while value.type == "parenthesized_expression":
        value = value.named_children[0]
    if value.type != "call_expression":
        return value if value.type in _EXPRESSED else None
    callee, arguments = _field(value, "function"), _field(value, "arguments").named_children
    if callee.type == "identifier":
        return arguments[0] if len(arguments) == 1 and arguments[0].type in _EXPRESSED else None
    if callee.type != "parenthesized_expression":
        return None
    body = _field(callee.named_children[0], "body")
    returned = (each.named_children for each in body.named_children if each.type == "return_statement")
    return next((each for values in (*returned, [body]) for each in values if each.type in _EXPRESSED), None)


def _exported_function(node: Node) -> Statement | None:
    """`module.exports = function f() {}` and `exports.f = () => {}` define `f`."""
    if node.type != "expression_statement" or node.named_children[0].type != "assignment_expression":
        return None
    target, value = (_field(node.named_children[0], side) for side in ("left", "right"))
    owner, _, name = _text(target).rpartition(".")
    if value.type not in _EXPRESSED:
        return None
    if _text(target) in _EXPORTS and (own_name := value.child_by_field_name("name")):
        name = _text(own_name)
    elif owner not in _EXPORTS:
        return None
    return Statement(
        f"const {name} = {_text(node)}",
        binds=frozenset({name}),
        uses=frozenset(_free(value)),
        functions=(_function(name, value),),
    )


def _import(node: Node) -> Statement:
    module = f"require({json.dumps(_text(_field(node, 'source'))[1:-1])})"
    bindings = {}
    for each in _walk(node, skip=("import_specifier",)):
        if each.type == "import_specifier":
            name = _field(each, "name")
            bindings[_text(each.child_by_field_name("alias") or name)] = f"{module}.{_text(name)}"
        elif each.type == "identifier":
            bindings[_text(each)] = module
    text = "\n".join(f"const {name} = {value};" for name, value in bindings.items())
    return Statement(text, binds=frozenset(bindings), is_import=True)
