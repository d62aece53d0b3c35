"""Finds the JavaScript statements in a text that may be mostly prose.

tree-sitter's error recovery would blend prose into the code beside it. So brackets say where a statement
may end, and tree-sitter only confirms that it parses.
"""

import re
from collections.abc import Iterator
from itertools import islice

import tree_sitter
import tree_sitter_javascript

from crossvet.languages.javascript.statements import describe, is_prose
from crossvet.languages.language import Prose, Statement
from crossvet.languages.parse_budget import ParseBudget

_GRAMMAR = tree_sitter.Language(tree_sitter_javascript.language())

_TOKEN = re.compile(
    r"""
      //[^\n]* | /\*.*?(?:\*/|\Z)
    | (?<!\\)"(?>(?:\\.|[^"\\\n])*)" | (?<!\\)'(?>(?:\\.|[^'\\\n])*)'
    | (?P<barrier>\n[ \t]*```)
    | (?P<template>`)
    | (?:(?<=[(,=:\[!&|?{;>\n])|(?<=\breturn))[ \t]*+
      /(?![/*])(?>(?:\\.|\[(?>(?:\\.|[^\]\\\n]){0,200})\]|[^/\\\n\[]){1,500})/
    | (?P<open>[(\[{]) | (?P<close>[)\]}])
    | (?P<semicolon>;) | (?P<newline>\n)
    """,
    re.VERBOSE | re.DOTALL,
)
_TEMPLATE_TEXT = re.compile(r"(?>(?:\\.|\$(?!\{)|[^`\\$])*)(`|\$\{)", re.DOTALL)
_GAP = re.compile(r"(?:[\s;]+|//[^\n]*|/\*.*?(?:\*/|\Z)|\#![^\n]*)*", re.DOTALL)
_CONTINUATION = re.compile(r"[.?:,&|+\-*/%=<>]|(?:else|catch|finally)\b")
_START = re.compile(
    r"""(?:async|class|const|export|function|import|let|var)\b
    | (?:do|for|if|switch|try|while)\b(?![ ]+(?!await\b)[a-z]+[ ,][ ]*[a-z])  # and not "if you want"
    | (?:new|delete|void)[ ]+[\w$]+[ ]*[(.\[] | !function\b | \w+:\s{0,40}(?:for|while)[ ]?\(
    | [\w$]+\s*(?:[(\[]|\??\.[\w$]|[-+*/%|&^?<>]{0,3}=|\+\+|--) | [(\["'{]""",
    re.VERBOSE,
)
_DECLARATION = re.compile(
    r"(?:async|class|export|function|import)\b|(?:const|let|var)\s*(?:[\w$]+\s*[=;,]|[\[{])"
)
_DEFINITION = re.compile(
    r"""(?:export\s+(?:default\s+)?)?(?:
      \b(?:async\s+)?function\b[\s*]*([\w$]+)\s*\(
    | \b(?:const|let|var)\s+([\w$]+)\s*=\s*(?:async\s*)?(?:function\b|\([^()\n]*\)[^=\n]*=>|[\w$]+\s*=>))""",
    re.VERBOSE,
)
_UNFINISHED = tuple("=>,+-*/&|?:")
_MOST_TRIES = 64
_MOST_FAILURES = 16
_SCANNED_FOR_ONE_PARSED = 4
_EFFORT_TO_DESCRIBE = 10


def read_javascript(text: str) -> Iterator[Statement | Prose]:
    return _Reader(text + "\n").read()


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._parser = tree_sitter.Parser(_GRAMMAR)
        self._never_closed: set[int] = set()
        self._broken: set[str] = set()
        self._budget = ParseBudget()
        self._effort = self._reached = 0

    def read(self) -> Iterator[Statement | Prose]:
        text, start, line_end = self._text, 0, -1
        while (start := self._after_gap(start)) < len(text):
            line_end = line_end if line_end > start else text.index("\n", start)
            statements, end = self._statements(start) if _START.match(text, start) else ([], line_end)
            # Prose, or the language's name, may stand before a definition on its line.
            inline = None if statements else _DEFINITION.search(text, start, line_end)
            if inline and inline.start() > start:
                statements, end = self._statements(inline.start())
                if statements:
                    yield Prose(text[start : inline.start()])
            if statements:
                yield from statements
            elif inline and inline.start() == start:
                end = max(line_end, self._end_of_broken(start))
                yield Prose(text[start:end].rstrip(), broken_function=inline[1] or inline[2])
            else:
                end = line_end
                yield Prose(text[start:end])
            start = end

    def _after_gap(self, start: int) -> int:
        gap = _GAP.match(self._text, start)
        return gap.end() if gap else start

    def _statements(self, start: int) -> tuple[list[Statement], int]:
        is_declaration = bool(_DECLARATION.match(self._text, start))
        if not self._budget.allows(start, is_declaration):
            return [], start
        self._effort, self._reached = 0, start
        statements, end = self._shortest(start)
        scanned = (self._reached - end) // _SCANNED_FOR_ONE_PARSED
        self._budget.waste(max(self._effort - (end - start), 0) + max(scanned, 0), is_declaration)
        return statements, end

    def _shortest(self, start: int) -> tuple[list[Statement], int]:
        """The shortest text from `start` that parses and is not continued, and where it ends."""
        text = self._text
        best: tuple[list[Statement], int] = [], start
        failures = 0
        for end in islice(self._possible_ends(start), _MOST_TRIES):
            if statements := self._parse(text[start:end]):
                best, failures = (statements, end), 0
            else:
                # Prose that starts like code would otherwise be parsed again with each further line.
                failures += 1 if text[start:end].rstrip().endswith(_UNFINISHED) else 4
            is_closed = text[end - 1] == ";" or text[end] == "\n" or (statements and statements[0].functions)
            if failures >= _MOST_FAILURES or (best[0] and is_closed and not self._is_continued(end)):
                break
        return best

    def _is_continued(self, end: int) -> bool:
        following = self._after_gap(end)
        self._reached = max(self._reached, following)
        is_bullet = self._text.startswith(("-", "*"), following) and "\n\n" in self._text[end:following]
        return bool(_CONTINUATION.match(self._text, following)) and not is_bullet

    def _possible_ends(self, start: int) -> Iterator[int]:
        """Each place outside all brackets and strings that follows a brace or semicolon, or ends a line."""
        text, position = self._text, start
        opened: list[int] = []
        while token := _TOKEN.search(text, position):
            kind, position = token.lastgroup, token.end()
            self._reached = position
            in_template = kind == "template"
            if kind == "open":
                opened.append(token.start())
                if token.start() in self._never_closed:
                    break
            elif kind == "close":
                if not opened:
                    yield token.start()
                    return
                in_template = text[opened.pop()] == "$"
                if not opened and not in_template and token[0] == "}":
                    yield position
            elif kind in ("semicolon", "newline", "barrier") and not opened:
                yield position if kind == "semicolon" else token.start()
            if kind == "barrier":
                break
            if in_template:
                if not (rest := _TEMPLATE_TEXT.match(text, position)):
                    self._reached = len(text)
                    break
                position = rest.end()
                if rest[1] == "${":
                    opened.append(rest.start(1))
        self._never_closed.update(opened)  # remembered, so that a page of brackets is read once

    def _end_of_broken(self, start: int) -> int:
        """A broken function's own helpers must not pass for the answer, so skip its indented lines."""
        column = start - self._text.rfind("\n", 0, start) - 1
        body = re.compile(rf"[^\n]*(?:\n+[ \t]{{{column + 1},}}(?![ \t]*```)[^\n]*|\n+[ \t]*\}}[^\n]*)*")
        match = body.match(self._text, start)
        return match.end() if match else start

    def _parse(self, source: str) -> list[Statement]:
        if source in self._broken:  # a model that loops writes the same lines again
            self._effort += 1
            return []
        self._effort += len(source)
        root = self._parser.parse(source.encode(errors="replace")).root_node
        nodes = [node for node in root.named_children if node.type not in ("comment", "empty_statement")]
        if root.has_error or any(map(is_prose, nodes)):
            self._broken.add(source)
            return []
        self._effort += _EFFORT_TO_DESCRIBE * (len(nodes) - 1)
        return [describe(node) for node in nodes]
