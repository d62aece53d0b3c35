"""System messages, and templates that end with an assistant message."""

import json
from pathlib import Path

import pytest

import crossvet
from crossvet import InputError, Target
from fake_endpoint import chat, endpoint, flags_for
from helpers import read

PREFILL = "Here:\n```python\ndef spare_seats(capacity, booked):"
REST = "\n    return capacity - booked\n```"
TEMPLATE = [{"role": "user", "content": "Write {{ Signature }}"}, {"role": "assistant", "content": PREFILL}]


@pytest.fixture
def prepare():
    Path("prefill.json").write_text(json.dumps(TEMPLATE))
    return lambda **flags: crossvet.prepare(template="prefill.json", limit=1, languages="python", **flags)


def test_a_system_message_comes_first_and_stays_as_typed(cli):
    cli("prepare", "--system", "Be {{ brief }}.", "--limit", 1, "--output", "p.ndjson")
    for row in read("p.ndjson"):
        assert [message["role"] for message in row["prompt"]] == ["system", "user"]
        assert row["prompt"][0]["content"] == "Be {{ brief }}."


def test_a_text_template_takes_a_system_message_only_through_a_chat_template(llama):
    with pytest.raises(InputError, match="--system needs chat messages"):
        crossvet.prepare(template="Wizard-Coder", system="Be brief.")
    row = crossvet.prepare(template="Wizard-Coder", system="Be brief.", chat=str(llama)).rows[0]
    assert row.prompt.startswith("<s>system: Be brief.</s>user: ")


def test_runs_with_other_system_messages_are_asked_apart_and_the_difference_is_named(cli):
    with endpoint(lambda request: chat(request.body["messages"][0]["content"])) as (url, _):
        flags = (*flags_for(url), "--limit", 1, "--format", "json")
        ran = [json.loads(cli("run", *flags, "--system", text).stdout) for text in ("One.", "Two.")]
    graded = [each["cells"][0]["eval"] for each in ran]
    assert [read(path)[0]["answer"] for path in graded] == ["One.", "Two."]
    settings = json.loads(cli("diff", *graded, "--format", "json").stdout)["settings"]
    assert [(each["key"], each["a"], each["b"]) for each in settings] == [("system", "One.", "Two.")]


def test_a_model_goes_on_from_the_prefill_whether_or_not_prepare_applied_its_template(llama, prepare):
    as_text = prepare(chat=str(llama))
    assert as_text.rows[0].prompt.endswith(f"</s>assistant: {PREFILL}")
    first, second = (
        read(crossvet.interview(prompts, llama, params={"max_new_tokens": 4}))[0]
        for prompts in (prepare(), as_text)
    )
    assert first["prompt_digest"] == second["prompt_digest"]
    assert first["answer"] == second["answer"] == PREFILL + first["raw_answer"] != PREFILL


@pytest.mark.parametrize("echo", ["", PREFILL])
@pytest.mark.parametrize("stops", [False, True])
def test_the_prefill_is_graded_with_its_continuation_and_its_open_fence_counts(prepare, echo, stops):
    text = f"{echo}{REST}\nThat is all."
    events = [{"choices": [{"delta": {"content": text[at : at + 5]}}]} for at in range(0, len(text), 5)]
    with endpoint(lambda _: (200, events) if stops else chat(text)) as (url, requests):
        target = Target("m", base_url=url, info={"dialect": "vllm"})
        answers = crossvet.interview(prepare(), target, runtime="openai", params={"stop_after_code": stops})
    (row,) = read(crossvet.evaluate(answers))
    assert (row["status"], row["answer"]) == ("PASS", PREFILL + REST + "\nThat is all." * (not stops))
    assert (requests[0].body["continue_final_message"], requests[0].body["add_generation_prompt"]) == (
        True,
        False,
    )


@pytest.mark.parametrize("dialect", ["openai", "azure", "gemini", "tensorrt-llm"])
def test_a_server_that_would_start_a_new_message_is_not_asked(prepare, dialect):
    with (
        endpoint(lambda _: chat("hi")) as (url, requests),
        pytest.raises(InputError, match="would not continue"),
    ):
        crossvet.interview(prepare(), Target("m", base_url=url, info={"dialect": dialect}), runtime="openai")
    assert not requests
