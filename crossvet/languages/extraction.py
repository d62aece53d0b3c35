"""Chooses an answer's solution by reading. Nothing is run, repaired or imported on the model's behalf."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from crossvet.languages.language import Function, Language, Prose, Signature, Statement
from crossvet.languages.markup import FENCE, fence_labels, plain_fences

_DRIVER = re.compile(r"(?:main|check|demo|example\w*|(?:run_?)?test\w*)$", re.IGNORECASE)


@dataclass(frozen=True)
class Solution:
    code: str
    function: Function | None
    """None when the function does not parse."""


@dataclass(frozen=True, eq=False)
class _Placed:
    statement: Statement
    position: int
    stretch: int
    """Counts the runs of code between fences and prose. It is 0 only if the answer opens with this one."""


def extract(
    answer: str, language: Language, signature: Signature, was_cut_off: bool = False, given: str = ""
) -> Solution | None:
    """`answer` is without its reasoning. None means that it has no function.

    `given` is code from the prompt, whose imports and helpers the answer need not repeat.
    """
    text = plain_fences(answer, language)
    solution = _choose(text, language, signature, was_cut_off, given)
    if solution is None and "`" in text.replace(FENCE, ""):
        # A whole function in inline code. Only now, since JavaScript has backticks of its own.
        inline = _choose(re.sub("`+", f"\n{FENCE}\n", text), language, signature, was_cut_off, given)
        return inline if inline and inline.function else None
    return solution


def _choose(
    text: str, language: Language, signature: Signature, was_cut_off: bool, given: str
) -> Solution | None:
    parts = list(language.read(text))
    # A Markdown heading reads as a comment, but before a fence it is prose.
    has_heading = bool(parts) and parts[0] == Prose(FENCE) and text.lstrip().startswith("#")
    placed = list(_place(parts, {"", *fence_labels(language)}, first_stretch=int(has_heading)))
    definitions = [(each, function) for each in placed for function in each.statement.functions]
    broken = [part for part in parts if isinstance(part, Prose) and part.broken_function]

    candidates = [(each, function) for each, function in definitions if function.name == signature.name]
    if not candidates:
        # The helpers of a function that does not parse are not the answer.
        if asked_for := [part for part in broken if part.broken_function == signature.name]:
            return Solution(asked_for[-1].text, None)
        candidates = _uncalled(definitions, broken, signature)
    if not candidates:
        return Solution(broken[-1].text, None) if broken else None

    preferences: list[Callable[[_Placed, Function], bool]] = [
        lambda _, function: not function.is_stub,
        lambda each, _: not (was_cut_off and each.statement is parts[-1]),  # it may parse and still be cut
        lambda _, function: len(function.parameters) == len(signature.parameters),
        lambda each, _: each.stretch == 0,
    ]
    for prefers in preferences:
        candidates = [pair for pair in candidates if prefers(*pair)] or candidates
    chosen, function = candidates[-1]
    statements = [part for part in language.read(given) if isinstance(part, Statement)] if given else []
    earlier = [
        _Placed(each, position, -1) for position, each in enumerate(statements, start=-len(statements))
    ]
    needed = _with_dependencies(chosen, function, [*earlier, *placed], language)
    return Solution("\n\n".join(each.statement.text for each in needed), function)


def _place(parts: Iterable[Statement | Prose], labels: set[str], first_stretch: int) -> Iterator[_Placed]:
    stretch, position = first_stretch, 0
    for part in parts:
        if isinstance(part, Statement):
            yield _Placed(part, position, stretch)
            position += 1
        elif position or not (part.text.startswith(FENCE) or part.text.strip().lower() in labels):
            stretch += 1


def _uncalled(
    definitions: Sequence[tuple[_Placed, Function]], broken: Sequence[Prose], signature: Signature
) -> list[tuple[_Placed, Function]]:
    """The functions that no other calls. One that only shows an example does not count as a caller."""
    real = [
        (each, function)
        for each, function in definitions
        if not _DRIVER.match(function.name) and (function.parameters or not signature.parameters)
    ] or list(definitions)
    called = {name for each, function in real for name in each.statement.uses if name != function.name}
    called_by_broken = {
        name
        for part in broken
        if not _DRIVER.match(part.broken_function or "")
        for name in re.findall(r"([\w$]++)\(", part.text)
        if name != part.broken_function
    }
    uncalled = [pair for pair in real if pair[1].name not in called] or real
    return [pair for pair in uncalled if pair[1].name not in called_by_broken]


def _with_dependencies(
    chosen: _Placed, function: Function, placed: Sequence[_Placed], language: Language
) -> list[_Placed]:
    usable = [
        each
        for each in placed
        if each is chosen or not (each.statement.is_example or function.name in each.statement.runs)
    ]
    by_name: dict[str, list[_Placed]] = {}
    for each in usable:
        for name in each.statement.binds | each.statement.changes:
            by_name.setdefault(name, []).append(each)

    # What follows the function and builds on it: `fib = cache(fib)`, `fib.memo = {}`.
    extensions = [
        each
        for each in by_name[function.name]
        if each.stretch == chosen.stretch
        and each.position > chosen.position
        and function.name in each.statement.uses
        and not each.statement.functions
    ]
    # An import or a directive after the function belongs to whatever the model went on to write.
    setup = [
        each
        for each in usable
        if each.statement.is_setup
        and (each.position < chosen.position or (each.stretch == chosen.stretch and each.statement.uses))
    ]
    needed = {chosen, *extensions, *setup}
    queue, resolved = sorted(needed, key=lambda each: each.position), {function.name}
    while queue:
        for name in sorted(queue.pop().statement.uses - resolved):
            resolved.add(name)
            sources = by_name.get(name, [])
            if name in language.built_in_names:
                # An example's `str = "abc"` is not what the function means by `str`.
                sources = [
                    each for each in sources if each.position < chosen.position or _defines(each, name)
                ]
            found = [each for each in _nearest(sources, name, chosen) if each not in needed]
            needed.update(found)
            queue += found

    def order(each: _Placed) -> tuple[bool, bool, int]:
        """Code from a later block goes first, since a default value or a decorator may need it."""
        is_later = each.stretch > chosen.stretch
        is_own = each.stretch == chosen.stretch and each.position >= chosen.position
        return (
            not (each.statement.is_import or (each.statement.is_setup and not each.statement.uses)),
            is_own or (is_later and bool(each.statement.runs)),
            each.position,
        )

    return sorted(needed, key=order)


def _defines(placed: _Placed, name: str) -> bool:
    statement = placed.statement
    return statement.is_import or any(function.name == name for function in statement.functions)


def _nearest(sources: Sequence[_Placed], name: str, chosen: _Placed) -> list[_Placed]:
    """What gives a name its value: from the function's own stretch, else an earlier one, else a later one."""
    homes = {each.stretch for each in sources if name in each.statement.binds}
    if not homes:
        return [
            each for each in sources if each.stretch == chosen.stretch and each.position < chosen.position
        ]
    earlier = [stretch for stretch in homes if stretch <= chosen.stretch]
    home = max(earlier) if earlier else min(homes)
    found = [each for each in sources if each.stretch in (home, chosen.stretch)]
    # Once the name has a value, an assignment after the function is an example's.
    first = next(each for each in found if name in each.statement.binds)
    found = [
        each
        for each in found
        if each.position <= max(chosen.position, first.position)
        or _defines(each, name)
        or name not in each.statement.binds
    ]
    # A later definition replaces an earlier one.
    replaced = [each for each in found if each.statement.functions and _defines(each, name)][:-1]
    return [each for each in found if each not in replaced]
