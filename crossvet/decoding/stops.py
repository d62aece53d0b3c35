"""Finds where an answer stops, however its text is split into tokens."""

import copy
import heapq
import re
from collections.abc import Callable, Iterator

from crossvet.decoding.loops import loop_cut
from crossvet.decoding.params import Params
from crossvet.decoding.reasoning import reasoning_with

_OPENING_FENCE = re.compile(r"(?<!`)(`{3,}+)[^`\n]*\n")


class StopMatcher:
    """Takes an answer piece by piece. The first stop to be complete wins. In reasoning only loops count."""

    def __init__(
        self,
        params: Params,
        starts_in_reasoning: bool = False,
        is_solution: Callable[[str], bool] = bool,
        prefill: str = "",
    ) -> None:
        """`is_solution` judges a closed code block, for `stop_after_code`. `prefill` may have opened one."""
        self._prefill = prefill
        self._is_solution = is_solution if params.stop_after_code else None
        self._read_up_to = 0  # the end of the last closed block
        self.text = ""
        self.cut: int | None = None
        self.looped = False
        self._ends_loops = params.stop_on_repeat
        self._stop_texts = params.stop
        self._stop_tokens = params.stop_seqs
        self._reasoning = reasoning_with(params.reasoning_marks)
        self._starts_in_reasoning = starts_in_reasoning
        self._tokens: list[int] = []
        self._token_starts: list[int] = []

    def add(self, piece: str, token: int | None = None) -> bool:
        """Whether the answer has stopped. `cut` is then the length of the text to keep."""
        if self.cut is None:
            seen = len(self.text)
            self.text += piece
            if loop := self._ends_loops and loop_cut(self.text, seen):
                self.text = self.text[:loop]  # so that a stop wins only if it comes before
            self._match_text(seen)
            if token is not None and self.cut is None and not loop:
                self._match_token(token, seen)
            if self._is_solution and "`" in piece:
                self._match_code(self._is_solution)
            if loop and self.cut is None:
                self.cut, self.looped = loop, True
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
        def places(stop: str) -> Iterator[tuple[int, int]]:
            start = max(seen - len(stop), -1)
            while (start := self.text.find(stop, start + 1)) >= 0:
                yield start + len(stop), start

        found = heapq.merge(*map(places, self._stop_texts))
        self.cut = next((start for end, start in found if self._is_in_answer(start, end)), None)

    def _match_token(self, token: int, start: int) -> None:
        self._tokens.append(token)
        self._token_starts.append(start)
        starts = (self._token_starts[-len(stop)] for stop in self._stop_tokens if self._ends_with(stop))
        self.cut = min((start for start in starts if self._is_in_answer(start, len(self.text))), default=None)

    def _is_in_answer(self, start: int, end: int) -> bool:
        """Judged without the stop's last character, so that a stop may be an opening mark itself."""
        text = self._prefill + self.text[: max(start, end - 1)]
        spans = self._reasoning.answer_spans(text, self._starts_in_reasoning)
        return any(since <= len(self._prefill) + start and until == len(text) for since, until in spans)

    def _match_code(self, is_solution: Callable[[str], bool]) -> None:
        text = self._prefill + self.text[: self.cut]
        for since, until in self._reasoning.answer_spans(text, self._starts_in_reasoning):
            while opening := _OPENING_FENCE.search(text, max(since, self._read_up_to), until):
                # A fence that is indented as code is part of a docstring.
                column = opening.start() - text.rfind("\n", 0, opening.start()) - 1
                indent = column if text[opening.start() - column : opening.start()].isspace() else 0
                fence = re.compile(rf"\n {{0,{indent + 3}}}{opening[1]}")
                if not (closing := fence.search(text, opening.end() - 1, until)):
                    break
                self._read_up_to = closing.end()
                if closing.end() > len(self._prefill) and is_solution(text[opening.end() : closing.start()]):
                    self.cut = closing.end() - len(self._prefill)
                    return

    def _ends_with(self, tokens: tuple[int, ...]) -> bool:
        return tuple(self._tokens[-len(tokens) :]) == tokens
