"""Chooses an answer's solution by reading. Nothing is run, repaired or imported on the model's behalf."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from crossvet.languages.assembly import Assembly
from crossvet.languages.excerpts import is_excerpt
from crossvet.languages.language import Function, Language, Prose, Signature, Statement
from crossvet.languages.markup import FENCE, plain_fences
from crossvet.languages.outline import Outline, Placed

_DRIVER = re.compile(r"(?:main|check|demo|example\w*|(?:run_?)?test\w*)$", re.IGNORECASE)
_RECENT = 8  # attempts that an explanation may quote from, so that a model's loop is read quickly

_Definition = tuple[Placed, Function]


@dataclass(frozen=True)
class Solution:
    code: str
    function: Function | None
    """None when the function does not parse."""
    is_whole: bool = False
    """More text follows the function, so no token limit cut it off."""


def extract(
    answer: str,
    language: Language,
    signature: Signature,
    was_cut_off: bool = False,
    given: str = "",
    continues: bool = False,
) -> Solution | None:
    """`answer` is without its reasoning. None means that it has no function.

    `given` is code from the prompt, whose imports and helpers the answer need not repeat.
    `continues` means that the prompt began the function, so the first definition is the answer.
    """
    choose = _Chooser(language, signature, was_cut_off, given, continues).choose
    text = plain_fences(answer, language)
    solution = choose(text)
    if solution is None and "`" in text.replace(FENCE, ""):
        # A whole function in inline code. Only now, since JavaScript has backticks of its own.
        inline = choose(re.sub("`+", f"\n{FENCE}\n", text))
        return inline if inline and inline.function else None
    if solution and not solution.function and text != answer:
        # What looked like a tag was code, as in `x = [CODE]`.
        untouched = choose(answer.replace("\r\n", "\n"))
        if untouched and untouched.function and untouched.function.name == signature.name:
            return untouched
    return solution


def defines(code: str, language: Language, name: str | None) -> bool:
    """Whether the code holds a finished function of this name, or of any name if none is given."""
    parts = list(language.read(code.replace("\r\n", "\n")))
    if any(isinstance(part, Prose) and part.broken_function for part in parts):
        return False
    return any(isinstance(part, Statement) and has_finished_function(part, name) for part in parts)


def has_finished_function(statement: Statement, name: str | None) -> bool:
    """A method counts, and a stub does not."""
    functions = (function for each in (statement, *statement.methods) for function in each.functions)
    return any(name in (None, function.name) and not function.is_stub for function in functions)


@dataclass(frozen=True)
class _Chooser:
    language: Language
    signature: Signature
    was_cut_off: bool
    given: str
    continues: bool

    def choose(self, text: str) -> Solution | None:
        parts = list(self.language.read(text))
        placed = list(self._place(parts))
        definitions = [(each, function) for each in placed for function in each.statement.functions]
        broken = [part for part in parts if isinstance(part, Prose) and part.broken_function]

        candidates = [pair for pair in definitions if pair[1].name == self.signature.name]
        asked_for = [part for part in broken if part.broken_function == self.signature.name]
        if asked_for and all(function.is_stub for _, function in candidates):
            return self._broken(asked_for[-1], parts)  # neither its helpers nor a stub are the answer
        candidates = (
            candidates or _assigned(placed, self.signature) or _uncalled(definitions, broken, self.signature)
        )
        if not candidates:
            return self._broken(broken[-1], parts) if broken else None

        chosen, function = self._best(candidates, parts[-1])
        given = [part for part in self.language.read(self.given) if isinstance(part, Statement)]
        earlier = [Placed(each, position, -1) for position, each in enumerate(given, start=-len(given))]
        around = [*earlier, *(each for each in placed if each is chosen or not each.owner)]
        code = Assembly(Outline(chosen, function, around, self.language), self.continues).program()
        return Solution(code, function, is_whole=chosen.statement is not parts[-1])

    def _place(self, parts: Sequence[Statement | Prose]) -> Iterator[Placed]:
        positions, stretch, has_function = count(), 0, False
        for part in parts:
            if isinstance(part, Prose):
                stretch += 1
                continue
            if self.continues and any(each.name == self.signature.name for each in part.functions):
                stretch += has_function  # a base model starts the same exercise again
                has_function = has_function or not part.functions[0].is_stub
            yield Placed(part, next(positions), stretch)
            yield from (Placed(each, next(positions), stretch, min(part.binds)) for each in part.methods)

    def _best(self, candidates: list[_Definition], last_part: Statement | Prose) -> _Definition:
        def narrow(prefers: Callable[[Placed, Function], bool]) -> list[_Definition]:
            return [pair for pair in candidates if prefers(*pair)] or candidates

        candidates = narrow(lambda _, function: not function.is_stub)
        if self.continues and candidates[0][1].name == self.signature.name:
            return narrow(lambda each, _: not each.owner)[0]
        # The last one may parse and still be cut off.
        candidates = narrow(lambda each, _: not (self.was_cut_off and each.statement is last_part))
        asked = len(self.signature.parameters)
        candidates = narrow(lambda _, function: 0 <= len(function.parameters) - asked <= function.optional)
        if len(candidates) > 1:
            texts = [each.statement.text for each, _ in candidates]
            whole = (
                pair
                for n, pair in enumerate(candidates)
                if not is_excerpt(texts[n], texts[max(n - _RECENT, 0) : n])
            )
            candidates = list(whole) or candidates
        candidates = narrow(lambda each, _: each.stretch == candidates[-1][0].stretch)
        return narrow(lambda each, _: not each.owner)[-1]

    def _broken(self, function: Prose, parts: Sequence[Statement | Prose]) -> Solution:
        following = parts[next(n for n, part in enumerate(parts) if part is function) + 1 :]
        text = function.text
        looks_finished = (
            "\n" in text
            and text.endswith(self.language.syntax.body_end.strip())
            and not text.count('"""') % 2
        )
        is_fenced = any(part.text.startswith(FENCE) for part in following)
        return Solution(text, None, is_whole=is_fenced or (bool(following) and looks_finished))


def _assigned(placed: Sequence[Placed], signature: Signature) -> list[_Definition]:
    """As in `add = add_fast` or `add = partial(apply, 1)`, and not in an example's `add = total(1, 2)`."""
    functions = {function.name: function for each in placed for function in each.statement.functions}
    name, count = signature.name, len(signature.parameters)
    for each in reversed(placed):
        statement = each.statement
        if statement.binds != {name} or name in statement.uses or statement.is_example or statement.reports:
            continue
        used = [functions[other] for other in sorted(statement.uses & functions.keys())]
        wrapped = [function for function in used if function.name not in statement.runs]
        makers = [function for function in used if function.name in statement.runs]
        if wrapped:
            return [(each, Function(name, wrapped[0].parameters[-count:]))]
        is_alias = (
            not statement.acts and re.search(r"=\s*[\w$]+\.[\w$.]+;?$", statement.text) and statement.uses
        )
        if is_alias or (count and makers and not any(function.parameters for function in makers)):
            return [(each, Function(name, ()))]
    return []


def _uncalled(
    definitions: Sequence[_Definition], broken: Sequence[Prose], signature: Signature
) -> list[_Definition]:
    """The functions that no other calls. One that only shows an example does not count as a caller."""
    definitions = [pair for pair in definitions if pair[0].owner in ("", "Solution")]
    real = [
        (each, function)
        for each, function in definitions
        if not _DRIVER.match(function.name) and (function.parameters or not signature.parameters)
    ] or list(definitions)
    called = {name for each, function in real for name in each.statement.uses if name != function.name}
    # Beside a class of that name, a plain function is a helper.
    methods = [pair for pair in real if pair[0].owner]
    called |= {
        name for each, function in methods for name in each.statement.runs - {f"{each.owner}.{function.name}"}
    }
    real = [pair for pair in methods if f"{pair[0].owner}.{pair[1].name}" not in called] or real
    called_by_broken = {
        name
        for part in broken
        if not _DRIVER.match(part.broken_function or "")
        for name in re.findall(r"([\w$]++)\(", part.text)
        if name != part.broken_function
    }
    uncalled = [pair for pair in real if pair[1].name not in called] or real
    return [pair for pair in uncalled if pair[1].name not in called_by_broken]
