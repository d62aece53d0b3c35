"""Finds the Python statements in a text that may be mostly prose."""

import ast
import re
import threading
import warnings
from collections.abc import Iterator

from crossvet.languages.language import Prose, Statement
from crossvet.languages.parse_budget import ParseBudget
from crossvet.languages.python.statements import describe

_TOKEN = re.compile(
    r"""
      \#[^\n]*
    | \\["']
    | \"\"\"(?:\\.|[^\\])*?\"\"\" | '''(?:\\.|[^\\])*?'''
    | (?P<unclosed>\"\"\"|''')
    | "(?>(?:\\.|[^"\\\n])*)" | '(?>(?:\\.|[^'\\\n])*)'
    | \\\n
    | (?P<open>[(\[{]) | (?P<close>[)\]}])
    | (?P<barrier>\n(?=[ \t]*(?:```|def\s)))
    | (?P<newline>\n)
    """,
    re.VERBOSE | re.DOTALL,
)
_BLANK_LINES = re.compile(r"(?:[ \t]*(?:\#[^\n]*)?\n)*")
_COMMENT_LINES = re.compile(r"(?:\n*[ \t]+\#.*\n)+")
_INDENT = re.compile(r"[ \t]*")
_COMPOUND = re.compile(r"(?:async|class|def|for|if|match|try|while|with)\b|@")
_CLAUSE = re.compile(r"(?:elif\b|except\b|(?:else|finally)\s*:)")
_SENTENCE = re.compile(r"[A-Z][a-z']*[,:]? [\w`]|[-*]+ ?\w|\d+\. ")
_DECORATORS = re.compile(r"(?:[ \t]*@.*\n\s*){20}")
_DECLARATION = re.compile(r"(?:async|class|def|from|import)\b|@\w")
_DEFINITION = re.compile(r"(?:async\s+)?\bdef\s+(\w+)\s*\(")
_EFFORT_OF_A_TRY, _SCANNED_FOR_ONE = 20, 4
# Python 3.11 keeps one recursion count for all threads, and raises SystemError if two parses overlap.
_ONE_PARSE_AT_A_TIME = threading.Lock()


def read_python(text: str) -> Iterator[Statement | Prose]:
    return _Reader(text + "\n").read()


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._never_closed: set[int] = set()
        self._budget = ParseBudget()
        self._reached = 0

    def read(self) -> Iterator[Statement | Prose]:
        text, start = self._text, 0
        while (start := _skip(_BLANK_LINES, text, start)) < len(text):
            first = _skip(_INDENT, text, start)
            line_end = text.index("\n", first) + 1
            statements, end = self._statements(text[start:first], first)
            # Prose, or the language's name, may stand before a definition on its line.
            inline = None if statements else _DEFINITION.search(text, first, line_end)
            if inline and inline.start() > first:
                statements, end = self._statements(text[start:first], inline.start())
                if statements:
                    yield Prose(text[first : inline.start()])
            if statements:
                yield from statements
            elif inline and inline.start() == first:
                yield Prose(text[first:end].rstrip(), broken_function=inline[1])
            else:
                end = line_end
                yield Prose(text[first:end].rstrip())
            start = end

    def _statements(self, indent: str, first: int) -> tuple[list[Statement], int]:
        """The statements on the logical line at `first`, with its body if it has one, and where they end."""
        is_declaration = bool(_DECLARATION.match(self._text, first))
        if self._text.startswith("```", first) or not self._budget.allows(first, is_declaration):
            return [], self._text.index("\n", first) + 1
        self._reached = first
        ends = self._ends(len(indent.expandtabs()), first)
        # Prose may follow a body at a slighter indentation, as after the one space that starts a reply.
        for end in ends:
            source = self._text[first:end].replace(f"\n{indent}", "\n").rstrip()
            for candidate in dict.fromkeys((source, source.removesuffix("`"))):
                if statements := _parse(candidate):
                    return statements, end
        scanned = max(self._reached, ends[0]) - first
        self._budget.waste(_EFFORT_OF_A_TRY + scanned // _SCANNED_FOR_ONE, is_declaration)
        return [], ends[0]

    def _ends(self, column: int, first: int) -> list[int]:
        text = self._text
        end = self._logical_line_end(first)
        if not _COMPOUND.match(text, first) or _DECORATORS.match(text, first):  # a model stuck in a loop
            return [end]
        decorating, body_column = text.startswith("@", first), 0
        shorter: list[int] = []
        while (start := _skip(_BLANK_LINES, text, end)) < len(text):
            word = _skip(_INDENT, text, start)
            depth = len(text[start:word].expandtabs())
            if text.startswith("```", word):
                break
            if depth == column and (decorating or _CLAUSE.match(text, word)):
                decorating, body_column = text.startswith("@", word), 0
            elif depth <= column:
                break
            elif depth < body_column and not shorter and _SENTENCE.match(text, word):
                shorter.append(end)
            body_column = body_column or (depth if depth > column else 0)
            end = self._logical_line_end(word)
        comments = _COMMENT_LINES.match(text, end)  # they may say that the rest is left out
        return [comments.end() if comments and body_column else end, *shorter]

    def _logical_line_end(self, start: int) -> int:
        """Past the newline that no bracket or string holds open. If one never closes, past the first."""
        opened: list[int] = []
        for token in _TOKEN.finditer(self._text, start):
            kind = token.lastgroup
            self._reached = len(self._text) if kind == "unclosed" else token.end()
            if kind == "open":
                opened.append(token.start())
                if token.start() in self._never_closed:
                    break
            elif kind == "close" and opened:
                opened.pop()
            elif kind in ("newline", "barrier") and not opened:
                return token.end()
            elif kind in ("barrier", "unclosed"):
                break
        self._never_closed.update(opened)  # remembered, so that a page of brackets is read once
        return self._text.index("\n", start) + 1


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _parse(source: str) -> list[Statement]:
    try:
        with _ONE_PARSE_AT_A_TIME, warnings.catch_warnings(action="ignore"):
            nodes = ast.parse(source).body
        if len(nodes) == 1:
            return [] if _is_prose(nodes[0]) else [describe(nodes[0], source)]
        return [describe(node, ast.unparse(node)) for node in nodes]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _is_prose(node: ast.stmt) -> bool:
    """`Output`, `Note: recursive` and `- 120` all parse."""
    if isinstance(node, ast.AnnAssign):
        return node.value is None
    if isinstance(node, ast.Expr):
        is_docstring = isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
        may_act = isinstance(node.value, ast.Await | ast.BoolOp | ast.Call | ast.IfExp | ast.ListComp)
        return not is_docstring and not (
            may_act and any(isinstance(each, ast.Call) for each in ast.walk(node))
        )
    return False


def guarded(source: str) -> str:
    """Written from its tree, since indenting the text would change a string of several lines."""
    try:
        with _ONE_PARSE_AT_A_TIME, warnings.catch_warnings(action="ignore"):
            handler = ast.ExceptHandler(ast.Name("BaseException"), None, [ast.Pass()])
            text = ast.unparse(ast.Try(ast.parse(source).body, [handler], [], []))
            compile(text, "answer.py", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ""  # such as a `return` outside a function, which would stop the whole program from loading
    return text
