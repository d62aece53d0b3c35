"""Finds where a text has plainly fallen into repeating itself, for `stop_on_repeat`."""

import re

_COPIES, _LENGTH = 4, 300
# A table of zeros or a row of dashes repeats honestly, so a passage with few words has to go on for longer.
_WORDS, _WORDLESS_LENGTH = 3, 2000
_LONGEST_PASSAGE = 2000
_TAIL, _STRIDE = 128, 64
_WORD, _UNINDENTED_LINE = re.compile(r"[^\W\d_]{2,}"), re.compile(r"\n\S")


def loop_cut(text: str, seen: int = 0) -> int | None:
    """The first place, from `seen` on, before which the text loops. The character there is the last one read.

    It starts a line if the loop has lines, and an unindented one if it has those. So the answer does not end
    in half a copy of a function, which would be graded in place of the whole ones.
    """
    for place in range(max(seen, _LENGTH), len(text)):
        starts_a_line = text[place - 1] == "\n"
        if (starts_a_line or place % _STRIDE == 0) and (passage := repeated_passage(text, place)):
            if _UNINDENTED_LINE.search(passage * 2):
                if _UNINDENTED_LINE.match(text, place - 1):
                    return place
            elif starts_a_line or "\n" not in passage:
                return place
    return None


def repeated_passage(text: str, end: int) -> str | None:
    """The passage whose copies lead up to `end`, if there are enough of them for a loop."""
    if end < _LENGTH:
        return None
    tail = end - _TAIL
    earlier = text.rfind(text[tail:end], max(tail - _LONGEST_PASSAGE, 0), end - 1)
    if earlier < 0:
        return None
    passage = text[end - (tail - earlier) : end]
    # The ends of a copy may split a word.
    has_words = len(set(_WORD.findall(passage * 3)[1:-1])) >= _WORDS
    start = end - max(_COPIES * len(passage), _LENGTH if has_words else _WORDLESS_LENGTH)
    return (
        passage
        if start >= 0 and text[start : end - len(passage)] == text[start + len(passage) : end]
        else None
    )
