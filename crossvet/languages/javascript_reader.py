"""Finds the JavaScript statements in a text that may be mostly prose.

tree-sitter's error recovery would blend prose into the code beside it. So brackets say where a statement
may end, and tree-sitter only confirms that it parses.
"""

import re
from collections.abc import Iterator
from itertools import islice

import tree_sitter
import tree_sitter_javascript

from crossvet.languages.javascript_names import describe, is_prose
from crossvet.languages.language import Prose, Statement

_GRAMMAR = tree_sitter.Language(tree_sitter_javascript.language())

_TOKEN = re.compile(
    r"""
      //[^\n]* | /\*.*?(?:\*/|\Z)
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
    | (?P<barrier>\n[ \t]*```)
    | (?P<template>`)
    | (?:(?<=[(,=:\[!&|?{;>\n])|(?<=\breturn))[ \t]*+/(?![/*])(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\n\[])+/
    | (?P<open>[(\[{]) | (?P<close>[)\]}])
    | (?P<semicolon>;) | (?P<newline>\n)
    """,
    re.VERBOSE | re.DOTALL,
)
_TEMPLATE_TEXT = re.compile(r"(?:\\.|\$(?!\{)|[^`\\$])*(`|\$\{)", re.DOTALL)
_GAP = re.compile(r"(?:[\s;]+|//[^\n]*|/\*.*?(?:\*/|\Z)|\#![^\n]*)*", re.DOTALL)
_CONTINUATION = re.compile(r"[.?:,&|+\-*/%=<>]|(?:else|catch|finally)\b")
_START = re.compile(
    r"""(?:async|class|const|do|export|for|function|if|import|let|switch|try|var|while)\b
    | [\w$]+\s*(?:[(\[]|\.[\w$]|[-+*]?=) | [("'{]""",
    re.VERBOSE,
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


def read_javascript(text: str) -> Iterator[Statement | Prose]:
    return _Reader(text + "\n").read()


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._parser = tree_sitter.Parser(_GRAMMAR)
        self._never_closed: set[int] = set()

    def read(self) -> Iterator[Statement | Prose]:
        text, start = self._text, 0
        while (start := self._after_gap(start)) < len(text):
            line_end = text.index("\n", start)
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
        is_bullet = self._text.startswith(("-", "*"), following) and "\n\n" in self._text[end:following]
        return bool(_CONTINUATION.match(self._text, following)) and not is_bullet

    def _possible_ends(self, start: int) -> Iterator[int]:
        """Each place outside all brackets and strings that follows a brace or semicolon, or ends a line."""
        text, position = self._text, start
        opened: list[int] = []
        while token := _TOKEN.search(text, position):
            kind, position = token.lastgroup, token.end()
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
        root = self._parser.parse(source.encode(errors="replace")).root_node
        nodes = [node for node in root.named_children if node.type not in ("comment", "empty_statement")]
        if root.has_error or any(map(is_prose, nodes)):
            return []
        return [describe(node) for node in nodes]
