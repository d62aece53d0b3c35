"""Splits an answer into its blocks of code, each as it was written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from crossvet.languages.language import Language, Prose, Statement
from crossvet.languages.markup import FENCE, plain_fences

_FENCE_LINE = re.compile(rf"^([ \t]*){FENCE}`*[ \t]*([\w+#-]*).*\n?", re.MULTILINE)
_DEFINITION = re.compile(
    r"""^[ ]?(?:(?:export|default|async)[ ]+)*
    (?:class|def|function\*?|(?:const|let|var)(?=.*(?:=>|=\s*(?:async|class|function)\b)))
    [ ]+([\w$]+)(?=\s*[:({=]|[ ]extends)""",
    re.MULTILINE | re.VERBOSE,
)
_SENTENCE = re.compile(
    r"[A-Z][a-z']*\b(?:[,:!]|\.$|\.? [^=])|[-*]+ ?[\w`*]|\d+\. |`|(?:[a-z]+ ){2}[\w ,']+\.$"
)
_FILE_NAME_AFTER_A_LABEL = re.compile(
    rf"(?m)^([ \t]*{FENCE}+\w+)(?::\S+|[ ]+(?:\w+=.*|\S+\.\w+|\{{.*\}}))[ \t\r]*$"
)
_MOST_BLOCKS = 40  # the last ones, so that a model's loop is read quickly
_FENCES_INSIDE = 6


@dataclass(frozen=True, eq=False)
class Block:
    text: str
    language: Language
    is_labelled: bool
    is_closed: bool

    @cached_property
    def parts(self) -> list[Statement | Prose]:
        return list(self.language.read(self.text))

    @cached_property
    def statements(self) -> list[Statement]:
        return [part for part in self.parts if isinstance(part, Statement)]

    @property
    def parses(self) -> bool:
        return len(self.statements) == len(self.parts)

    @cached_property
    def defines(self) -> set[str]:
        """Its classes and functions, even if they do not parse."""
        return set(_DEFINITION.findall(self.text)) - self.imports

    @cached_property
    def imports(self) -> set[str]:
        return {name for each in self.statements if each.is_import for name in each.binds}

    @cached_property
    def binds(self) -> set[str]:
        return self.defines.union(*(each.binds for each in self.statements))

    @cached_property
    def needs(self) -> set[str]:
        used = {name for each in self.statements for name in each.uses}
        return used - self.binds - self.language.built_in_names


def blocks_of(answer: str, language: Language, was_cut_off: bool) -> list[Block]:
    found = list(_stretches(plain_fences(_FILE_NAME_AFTER_A_LABEL.sub(r"\1", answer), language), language))
    found = [each for each in found if each.is_labelled or each.statements or each.defines]
    # Sentences between the blocks may happen to parse.
    found = [each for each in found if each.is_labelled or each.parses or each.defines] or found
    found = found[-_MOST_BLOCKS:]
    if was_cut_off and found[1:] and not found[-1].is_closed:
        found = found[:-1] if any(each.defines & found[-1].defines for each in found[:-1]) else found
    return found


def _stretches(text: str, language: Language) -> Iterator[Block]:
    """What lies between fences, unless it is marked as something else. Models' fences need not pair up."""
    fences = list(_FENCE_LINE.finditer(text))[-2 * _MOST_BLOCKS :]
    starts, ends = [0, *(each.end() for each in fences)], [*(each.start() for each in fences), len(text)]
    place = 0
    while place <= len(fences):
        indent, label = fences[place - 1].groups() if place else ("", "")
        is_labelled = label.lower() in language.fence_labels
        if is_labelled or not label:
            spans = (
                (end, re.sub(f"(?m)^{indent}", "", text[starts[place] : ends[end]]))
                for end in range(place, min(place + _FENCES_INSIDE * is_labelled, len(fences)) + 1)
            )
            options = ((end, Block(own, language, is_labelled, end < len(fences))) for end, own in spans)
            first = next(options)
            # A fence inside a string closes nothing.
            place, block = (
                first if first[1].parses else next((pair for pair in options if pair[1].parses), first)
            )
            if block.text.strip():
                yield from [block] if is_labelled else _between_sentences(block)
        place += 1


def _between_sentences(block: Block) -> Iterator[Block]:
    """Code without a fence may have sentences around it, and between its pieces."""
    rest = block.text
    for part in block.parts:
        is_a_label = part.text.lower() in block.language.fence_labels
        if isinstance(part, Prose) and (is_a_label or _SENTENCE.match(part.text)):
            piece, *after = re.split(rf"(?m)^[ ]?{re.escape(part.text)}[ \t]*$", rest, maxsplit=1)
            if after:
                yield Block(_unindented(piece), block.language, False, True)
                [rest] = after
    yield Block(_unindented(rest), block.language, False, block.is_closed)


def _unindented(text: str) -> str:
    """Many a reply starts with a space."""
    return re.sub(r"\A\n* (?=\S)", "", text)
