"""One definition of reasoning, for stops, grading and diversity."""

import itertools
from pathlib import Path

import pytest

import crossvet
from crossvet.decoding.reasoning import MARKS, reasoning_with
from crossvet.decoding.stops import StopMatcher
from fake_endpoint import chat, endpoint
from helpers import read, write

RIGHT = "```python\ndef spare_seats(a, b):\n    return a - b\n```"
DRAFT = "Perhaps:\n```python\ndef spare_seats(a, b):\n    return 0\n```\nNo."


def answer_of(text):
    return "".join(text[start:end] for start, end in reasoning_with().answer_spans(text))


@pytest.mark.parametrize(("opens", "closes"), [*MARKS, ("analysis", "assistantfinal")])
def test_every_spelling_hides_a_draft_from_grading_and_from_stops(opens, closes):
    whole = f"{opens}{DRAFT}{closes}{RIGHT}\nNo."
    assert answer_of(whole) == answer_of(f"{DRAFT}{closes}{RIGHT}\nNo.") == f"{RIGHT}\nNo."
    assert answer_of(opens + DRAFT) == ""
    for keys, kept in (({"stop": "No."}, whole[:-3]), ({"stop_after_code": True}, whole[:-4])):
        matcher = StopMatcher(crossvet.load_params(keys))
        assert any(map(matcher.add, whole))
        assert matcher.text[: matcher.cut] == kept


@pytest.mark.parametrize(
    "text",
    [
        'def f(s):\n    return s.split("</think>")[-1]',
        "const f = (s) => s.replace(/<think>.*<\\/think>/, `[THINK]`);",
        'PAGE = """\n<thinking>\n"""',
        "def f(x):\n    return x[THINK]  # not <thought>\n",
        "It removes the <think> and </think> tags.",
        "analysis = 1",
    ],
)
def test_a_mark_in_code_or_in_a_sentence_is_text(text):
    assert answer_of(text) == text


def test_users_add_marks_of_their_own(cli):
    row = {"name": "SpareSeats", "language": "python", "answer": f"{RIGHT}\n<plan>{DRAFT}</plan>"}
    flags = "evaluate", "--input", write(Path("a.ndjson"), [row]), "--suite", "junior"
    assert "Passed 4 of 4" not in cli(*flags).stdout
    assert "Passed 4 of 4" in cli(*flags, "--reasoning-marks", "<plan>", "</plan>").stdout
    assert read("eval_a.ndjson")[0]["reasoning_marks"] == [["<plan>", "</plan>"]]
    assert "--reasoning-marks" in cli(*flags, "--reasoning-marks", "", "x", status=2).stderr


def reply(text, finish="stop"):
    def respond(request):
        if not request.body.get("stream"):
            return chat(text, finish)
        pieces = [{"delta": {"content": text[n : n + 3]}} for n in range(0, len(text), 3)]
        return 200, [{"choices": [each]} for each in (*pieces, {"delta": {}, "finish_reason": finish})]

    return respond


def graded(replies, **params):
    turns = itertools.cycle(replies)
    prompts = crossvet.prepare(test="SpareSeats", languages="python")
    with endpoint(lambda request: next(turns)(request)) as (url, _):
        target = crossvet.Target("m", base_url=url, batch_size=1)
        answers = crossvet.interview(prompts, target, runtime="openai", params=params, iterations=8)
    return read(crossvet.evaluate(answers))


@pytest.mark.parametrize("params", [{}, {"stop_after_code": True}, {"stop": "\nNo."}])
def test_a_block_that_the_servers_template_opened_fires_no_stop(params):
    rows = graded([reply(f"{DRAFT}\n</think>\n{RIGHT}\nNo."), reply(DRAFT, "length")], **params)
    assert sorted(row["cause"] or "" for row in rows) == [""] * 4 + ["truncated"] * 4


def test_marks_in_the_params_reach_stops_and_grades():
    text = f"<plan>{DRAFT}</plan>{RIGHT}\n{DRAFT}"
    rows = graded([reply(text)], stop_after_code=True, reasoning_marks=["<plan>", "</plan>"])
    assert {(row["status"], row["answer"]) for row in rows} == {("PASS", f"<plan>{DRAFT}</plan>{RIGHT}")}
