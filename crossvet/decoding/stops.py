"""Finds where an answer stops, however its text is split into tokens."""

import copy
import re
from collections.abc import Callable

from crossvet.decoding.params import Params

_OPEN, _CLOSE = "<think>", "</think>"
_OPENING_FENCE = re.compile(r"(?<!`)(`{3,}+)[^`\n]*\n")


def opens_reasoning(prompt: str) -> bool:
    """Some chat templates write the opening tag themselves."""
    return prompt.rstrip().endswith(_OPEN)


class StopMatcher:
    """Takes an answer piece by piece. The stop that is complete first wins; none counts in reasoning."""

    def __init__(
        self,
        params: Params,
        reasoning: bool = False,
        is_solution: Callable[[str], bool] = bool,
        prefill: str = "",
    ) -> None:
        """`is_solution` judges a closed code block, for `stop_after_code`. `prefill` may have opened one."""
        self._prefill = prefill.rpartition(_CLOSE)[2]
        self._is_solution = is_solution if params.stop_after_code else None
        self._read_up_to = 0  # the end of the last closed block
        self.text = ""
        self.cut: int | None = None
        self._stop_texts = params.stop
        self._stop_tokens = params.stop_seqs
        self._reasoning = reasoning or _OPEN in self._prefill
        self._since = 0  # where the text last entered or left reasoning
        self._tokens: list[int] = []
        self._token_starts: list[int] = []

    def add(self, piece: str, token: int | None = None) -> bool:
        """Whether the answer has stopped. `cut` is then the length of the text to keep."""
        if self.cut is None:
            seen = len(self.text)
            self.text += piece
            self._match_text(seen)
            if token is not None and self.cut is None:
                self._match_token(token, seen)
            if self._is_solution and "`" in piece and not self._reasoning:
                self._match_code(self._is_solution)
        return self.cut is not None

    def fork(self) -> "StopMatcher":
        twin = copy.copy(self)
        twin._tokens, twin._token_starts = self._tokens.copy(), self._token_starts.copy()
        return twin

    @property
    def settled(self) -> int:
        """How much of the text no later piece can cut off."""
        if self.cut is not None:
            return self.cut
        starts = [len(self.text)]
        for stop in self._stop_texts:
            starts += (len(self.text) - n for n in range(1, len(stop)) if self.text.endswith(stop[:n]))
        for tokens in self._stop_tokens:
            starts += (self._token_starts[-n] for n in range(1, len(tokens)) if self._ends_with(tokens[:n]))
        return min(starts)

    def _match_text(self, seen: int) -> None:
        while True:
            found = []
            for marker in (_CLOSE,) if self._reasoning else (*self._stop_texts, _OPEN):
                start = self.text.find(marker, max(self._since, seen - len(marker) + 1))
                if start >= 0:
                    found.append((start + len(marker), start, marker))
            if not found:
                return
            end, start, marker = min(found)
            if not self._reasoning and marker in self._stop_texts:
                self.cut = start
                return
            self._reasoning, self._since = not self._reasoning, end

    def _match_token(self, token: int, start: int) -> None:
        self._tokens.append(token)
        self._token_starts.append(start)
        if not self._reasoning:
            starts = (self._token_starts[-len(stop)] for stop in self._stop_tokens if self._ends_with(stop))
            self.cut = min((start for start in starts if start >= self._since), default=None)

    def _match_code(self, is_solution: Callable[[str], bool]) -> None:
        prefill = len(self._prefill)
        text, since = self._prefill + self.text[: self.cut], self._since and prefill + self._since
        while opening := _OPENING_FENCE.search(text, max(since, self._read_up_to)):
            # A fence that is indented as code is part of a docstring.
            column = opening.start() - text.rfind("\n", 0, opening.start()) - 1
            indent = column if text[opening.start() - column : opening.start()].isspace() else 0
            closing = re.compile(rf"\n {{0,{indent + 3}}}{opening[1]}").search(text, opening.end() - 1)
            if not closing:
                return
            self._read_up_to = closing.end()
            if closing.end() > prefill and is_solution(text[opening.end() : closing.start()]):
                self.cut = closing.end() - prefill
                return

    def _ends_with(self, tokens: tuple[int, ...]) -> bool:
        return tuple(self._tokens[-len(tokens) :]) == tokens
