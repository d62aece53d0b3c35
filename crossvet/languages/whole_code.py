"""Finds a whole module or program in an answer. Its blocks of code are taken as they were written."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from crossvet.languages.excerpts import is_excerpt
from crossvet.languages.language import Language, Prose, Statement
from crossvet.languages.markup import FENCE, plain_fences

_FENCE_LINE = re.compile(rf"^([ \t]*){FENCE}`*[ \t]*([\w+#-]*).*\n?", re.MULTILINE)
_DEFINITION = re.compile(
    r"""^[ ]?(?:(?:export|default|async)[ ]+)*
    (?:class|def|function\*?|(?:const|let|var)(?=.*(?:=>|=\s*(?:async|class|function)\b)))
    [ ]+([\w$]+)(?=\s*[:({=]|[ ]extends)""",
    re.MULTILINE | re.VERBOSE,
)
_SENTENCE = re.compile(r"[A-Z][a-z']*\b(?:[,:!]|\.$|\.? [^=])|[-*]+ ?[\w`*]|\d+\. |`")
_MAIN_BLOCK = re.compile(r"if\b.*(?:__name__|require\.main)")
_READS_INPUT = re.compile(r"\binput\(|\bstdin\b|\b(?:open|read|readFileSync)\(0\b")
_WRITES_OUTPUT = re.compile(r"\bprint\(|\bstdout\b|\bconsole\.log\(")
_IMPORTS_THE_ANSWER = re.compile(r"^(?:from|import) solution\b|['\"]\./solution\b", re.MULTILINE)
_MOST_BLOCKS = 40  # the last ones, so that a model's loop is read quickly
_FENCES_INSIDE = 6


@dataclass(frozen=True)
class WholeCode:
    code: str
    is_whole: bool = True
    """False if the answer ends inside it, where a token limit may have cut it off."""


@dataclass(frozen=True, eq=False)
class _Block:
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


def extract_module(
    answer: str, language: Language, wanted: Collection[str], was_cut_off: bool = False
) -> WholeCode | None:
    """`wanted` has the names that the tests mention. The examples that follow the code are left out."""
    blocks = [
        each for each in _blocks(answer, language, was_cut_off) if not _IMPORTS_THE_ANSWER.search(each.text)
    ]
    names = {name for name in wanted if not name.lower().startswith("test") and name != "main"}
    defining = [each for each in blocks if each.defines & names]
    drafts = _without_excerpts(defining or [each for each in blocks if each.binds & names - each.imports])
    if not (drafts := drafts or sorted(blocks, key=lambda each: len(each.text))[-1:]):
        return None
    chosen = [_last_full_draft(drafts)]
    for each in reversed(drafts):
        # An earlier block that has more is the base, and the later one corrects a part of it.
        if each.parses and (each.defines & names).difference(*(other.defines for other in chosen)):
            chosen.append(each)
    chosen = _with_what_they_need(chosen, blocks)
    definitions = (
        each for block in chosen for each in block.statements if each.binds & (block.defines | names)
    )
    needed = names.union(*(each.uses for each in definitions))
    return _joined(chosen, (_without_examples(each, needed) for each in chosen))


def extract_program(answer: str, language: Language, was_cut_off: bool = False) -> WholeCode | None:
    """The last block that reads the input and writes the output, with any that it builds on."""
    blocks = _blocks(answer, language, was_cut_off)
    writing = [each for each in blocks if _WRITES_OUTPUT.search(each.text)]
    drafts = [each for each in writing if _READS_INPUT.search(each.text)] or writing or blocks
    if not drafts:
        return None
    last = _without_excerpts(drafts)[-1]
    starts = [each for each in blocks[blocks.index(last) + 1 :] if _only_starts(each, last)][:1]
    chosen = _with_what_they_need([last, *starts], blocks)
    return _joined(chosen, (each.text for each in chosen))


def _only_starts(block: _Block, program: _Block) -> bool:
    """As a last block with `main()` does, after one that defines it and never calls it."""
    is_idle = all(
        each.functions or each.is_import or not each.runs & program.defines for each in program.statements
    )
    calls = {name for each in block.statements for name in each.runs}
    return is_idle and block.parses and not block.binds and bool(calls) and calls <= program.defines


def _last_full_draft(drafts: Sequence[_Block]) -> _Block:
    """A later block may only show one function or method again, which an earlier one holds with the rest."""
    last = drafts[-1]
    for each in reversed(drafts[:-1]):
        is_inside = all(re.search(rf"\b{re.escape(name)}\(", each.text) for name in last.defines)
        if is_inside and not each.defines & last.defines and not last.parses:
            return each
    return last


def _without_excerpts(drafts: Sequence[_Block]) -> list[_Block]:
    texts = [each.text for each in drafts]
    return [each for n, each in enumerate(drafts) if not (n and is_excerpt(each.text, texts[:n]))]


def _with_what_they_need(chosen: list[_Block], blocks: Sequence[_Block]) -> list[_Block]:
    for block in chosen:  # which grows
        for name in sorted(block.needs):
            if any(name in each.binds for each in chosen):
                continue
            sources = [each for each in blocks if each.parses and name in each.binds]
            before = [each for each in sources if blocks.index(each) < blocks.index(block)]
            chosen += before[-1:] or [each for each in sources if name in each.defines][:1]
    return sorted(chosen, key=blocks.index)


def _joined(blocks: Sequence[_Block], texts: Iterable[str]) -> WholeCode:
    return WholeCode("\n\n".join(text.strip("\n").rstrip() for text in texts) + "\n", blocks[-1].is_closed)


def _without_examples(block: _Block, needed: set[str]) -> str:
    """They would run when the tests import it, and may wait for input, open a file or assert something wrong."""
    statements = block.statements
    last = max((n for n, each in enumerate(statements) if each.binds & block.defines), default=None)
    if last is None or not block.parses:
        return block.text
    after = [each for each in statements[last + 1 :] if not (each.is_import or _MAIN_BLOCK.match(each.text))]
    examples = [each for each in after if each.is_example or (each.reports and not each.changes)]
    while True:
        made = {name for each in examples for name in each.binds}
        used = {name for each in examples for name in each.uses} - needed
        more = [each for each in after if each.uses & made or (each.binds and each.binds <= used)]
        if not (more := [each for each in more if each not in examples]):
            break
        examples += more
    return "\n\n".join(each.text for each in statements if each not in examples) if examples else block.text


def _blocks(answer: str, language: Language, was_cut_off: bool) -> list[_Block]:
    found = list(_stretches(plain_fences(answer, language), language))
    found = [each for each in found if each.is_labelled or each.statements or each.defines]
    # Sentences between the blocks may happen to parse.
    found = [each for each in found if each.is_labelled or each.parses or each.defines] or found
    if was_cut_off and found[1:] and not found[-1].is_closed:
        found = found[:-1] if any(each.defines & found[-1].defines for each in found[:-1]) else found
    return found


def _stretches(text: str, language: Language) -> Iterator[_Block]:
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
            options = ((end, _Block(own, language, is_labelled, end < len(fences))) for end, own in spans)
            first = next(options)
            # A fence inside a string closes nothing.
            place, block = (
                first if first[1].parses else next((pair for pair in options if pair[1].parses), first)
            )
            if block.text.strip():
                yield block if is_labelled else _without_sentences(block)
        place += 1


def _without_sentences(block: _Block) -> _Block:
    """Code without a fence may have sentences before it and after it."""
    text, parts = block.text, block.parts
    for part in parts:
        if not _is_a_sentence(part):
            break
        text = text.partition(part.text)[2]
    is_closed = block.is_closed
    for part in reversed(parts):
        if not _is_a_sentence(part) or not text.strip():
            break
        text, is_closed = text.rpartition(part.text)[0], True
    text = re.sub(r"\A\s*?^ (?=\S)", "", text, flags=re.MULTILINE)  # the space that starts many a reply
    return _Block(text, block.language, False, is_closed) if text != block.text else block


def _is_a_sentence(part: Statement | Prose) -> bool:
    return isinstance(part, Prose) and bool(_SENTENCE.match(part.text))
