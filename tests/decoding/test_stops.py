from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossvet import load_params
from crossvet.decoding.reasoning import reasoning_with
from crossvet.decoding.stops import StopMatcher
from crossvet.records.rows import PromptRow
from crossvet.stages.interview.watching import _defines


def kept(pieces, reasoning=False, **keys):
    matcher = StopMatcher(load_params(keys), reasoning)
    for token, piece in enumerate(pieces):
        settled = matcher.settled
        matcher.add(piece, token)
        assert matcher.settled >= settled
    return matcher.text[: matcher.cut]


@pytest.mark.parametrize(
    ("pieces", "stops", "expected"),
    [
        (["a", "b\n#", "## c"], ["\n###"], "ab"),
        (["abcd"], ["abcd", "bc"], "a"),
        (["<think>END</thi", "nk>aENDb"], ["END"], "<think>END</think>a"),
        (["<think>aENDb"], ["END"], "<think>aENDb"),
        (["<think></think>a"], [">a"], "<think></think>a"),
    ],
)
def test_texts(pieces, stops, expected):
    assert kept(pieces, stop=stops) == expected


def test_token_ids():
    assert kept("abcde", stop_seqs=[[2, 3]]) == "ab"
    assert kept(["<think>", "b", "</think>", "d"], stop_seqs=[[1]]) == "<think>b</think>d"


def test_the_prompt_may_open_the_reasoning():
    assert reasoning_with().is_opened_by("assistant\n<think>\n")
    assert not reasoning_with().is_opened_by("assistant\n<think>\n\n</think>\n\n")
    assert kept(["END</think>aEND"], reasoning=True, stop="END") == "END</think>a"


@given(
    st.lists(st.sampled_from(["a", "b", "ab", "\n", "<think>", "</think>", "<", "think>"]), max_size=12),
    st.lists(st.text("ab\n<", min_size=1, max_size=3), min_size=1, max_size=3),
)
def test_the_cut_does_not_depend_on_how_the_text_is_split(pieces, stops):
    text = "".join(pieces)
    assert kept(pieces, stop=stops) == kept([text], stop=stops) == kept(text, stop=stops)
    if "<think>" not in text:
        assert not any(stop in kept(pieces, stop=stops) for stop in stops)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Here:\n```python\ndef twice(n):\n    return 1\n```", "\nIt doubles.\n```\nx\n```"),
        (
            "```\npip install it\n```\ndef twice(n): pass\n"
            "```\ndef other(): pass\n```\n````py\ndef twice(n): return 1\n````",
            "\nMore",
        ),
        ('```\ndef twice(n):\n    """\n    ```\n    twice(1)\n    ```\n    """\n    return 1\n```', "\n"),
        (
            "<think>```\ndef twice(n): return 0\n```</think>"
            "1. So:\n    ```\n    def twice(n): return 1\n    ```",
            " done",
        ),
        ("```\ndef twice(n):\n    ...\n```\nIn full:\n```\ndef twice(n): return 1\n```", "\n"),
        ("```\ndef twice(n):\n    raise NotImplementedError\n```\nMore", ""),
        ("```\nclass Solution:\n    def twice(self, n): return 1\n```", "\n"),
        ("[THINK]```\ndef twice(n): return 0\n```[/THINK]```\ndef twice(n): return 1\n```", "\n"),
        ("```\ndef twice(n): return (\n```\nThat was broken.", ""),
    ],
)
def test_stop_after_code_waits_for_a_closed_block_with_the_function(before, after):
    row = PromptRow(name="Q", language="python", prompt="", Signature="twice(n)")
    for pieces in (before + after, [before + after]):
        matcher = StopMatcher(load_params({"stop_after_code": True}), False, partial(_defines, row))
        assert any(map(matcher.add, pieces)) == bool(after)
        assert matcher.text[: matcher.cut] == before


@given(
    st.lists(st.text("ab", min_size=1, max_size=3), max_size=8),
    st.lists(st.text("ab", min_size=1, max_size=4), min_size=1, max_size=3),
)
def test_the_answer_ends_before_the_first_stop_to_be_complete(pieces, stops):
    text = "".join(pieces)
    found = [(text.index(stop) + len(stop), text.index(stop)) for stop in stops if stop in text]
    assert kept(pieces, stop=stops) == (text[: min(found)[1]] if found else text)
