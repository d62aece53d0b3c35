"""What a server can get wrong. None of it is the model's failure."""

import socket
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import crossvet
from crossvet import CrossvetError, Observer, Target
from fake_endpoint import chat, endpoint
from helpers import prompt_rows, write

HELLO = [{"role": "user", "content": "hello"}]
SLEEP = time.sleep


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """Waits take next to no time, and are recorded. Their sum is the stand-ins' clock."""
    recorded = []
    monkeypatch.setattr("time.sleep", lambda seconds: SLEEP(0.002) or recorded.append(seconds))
    return recorded


def with_counts(reply, **fields):
    return reply[0], reply[1] | fields


def answer_to(ask, reply, params=None):
    with endpoint(lambda _: reply) as (url, _):
        return ask(Target("m", base_url=url), "openai", [HELLO], params or {})[0]


HALF, STOP = (
    {"choices": [{"delta": {"content": "def"}}]},
    {"choices": [{"delta": {}, "finish_reason": "stop"}]},
)


@pytest.mark.parametrize(
    "document",
    [
        {
            "choices": [
                {"error": {"message": "upstream"}, "message": {"content": ""}, "finish_reason": "stop"}
            ]
        },
        {"choices": [{"message": {"content": "def", "error": "upstream"}, "finish_reason": "stop"}]},
        {"choices": [{"message": None}]},
        {"choices": [{"message": None, "finish_reason": "stop"}]},
        {"choices": [{"message": {"content": None}, "finish_reason": None}]},
        {"choices": [{"message": {"content": 7}, "finish_reason": "stop"}]},
        {"choices": [{"message": {"content": "def"}, "finish_reason": "network_error"}]},
        {"choices": [{"message": {"content": "def"}, "finish_reason": "content_filter: RECITATION"}]},
        {"choices": []},
        {"object": "error", "message": "upstream"},
        {"detail": "upstream"},
        '[{"error": {"message": "upstream"}}]',
        "null",
        [HALF, {"type": "error", "message": "upstream"}, STOP],
        [HALF, {"choices": [{"delta": {}, "error": {"code": 502}, "finish_reason": "stop"}]}],
    ],
    ids=str,
)
def test_an_error_in_any_shape_is_an_error_row(ask, document):
    row = answer_to(ask, (200, document))
    assert (row["finish"], row["answer"]) == ("error", "")


@pytest.mark.parametrize("finish", ["length", "model_length", "max_tokens", "MAX_TOKENS"])
def test_each_name_for_the_limit_is_known(ask, finish):
    assert answer_to(ask, chat("def", finish))["finish"] == "length"


def test_the_count_shows_a_limit_that_was_reached_or_ignored(ask):
    def finish(count):
        reply = with_counts(chat("def"), usage={"completion_tokens": count})
        return answer_to(ask, reply, {"max_new_tokens": 12})["finish"]

    assert (finish(11), finish(12)) == ("eos", "length")
    with pytest.warns(UserWarning, match="more tokens than max_new_tokens"):
        assert finish(400) == "eos"


@pytest.mark.parametrize("count", [-1, "many", 1e300, 10**30, True, {}])
def test_nonsense_beside_an_answer_is_left_out(ask, count):
    reply = with_counts(chat("hi"), model=7, usage={"prompt_tokens": count, "completion_tokens": count})
    row = answer_to(ask, reply)
    assert (row["answer"], row["prompt_tokens"], row["completion_tokens"]) == ("hi", None, None)
    assert row["run"]["revision"] is None


def test_a_huge_answer_is_an_error_row_in_a_file_that_can_be_graded():
    with endpoint(lambda _: chat("\U0001f410" * 400_000)) as (url, _):
        prompts = crossvet.prepare(limit=1, languages="python")
        answers = crossvet.interview(prompts, Target("m", base_url=url), runtime="openai")
    assert "over 4,000,000 characters" in answers.errors[0]
    assert '"status": "ERROR"' in Path(crossvet.evaluate(answers)).read_text()


def test_a_count_far_below_the_prompts_words_gets_a_warning(ask, recwarn):
    prompt = [{"role": "user", "content": "Shelf 7 holds eggs. " * 100}]
    for count, is_cut in ((520, False), (0, False), (200, True)):
        with endpoint(lambda _, n=count: with_counts(chat("hi"), usage={"prompt_tokens": n})) as (url, _):
            ask(Target("m", base_url=url), "openai", [prompt], {})
        assert any("must have cut the prompt" in str(each.message) for each in recwarn) == is_cut


class Notes(Observer):
    def __init__(self):
        self.notes = []

    def note(self, message):
        self.notes.append(message)


@pytest.mark.parametrize("seconds", [20, 65])
@pytest.mark.parametrize("limit", [(429, {"error": "slow down"}), (200, {"error": {"code": 429}})])
def test_a_rate_limit_costs_no_row_and_the_workers_wait_it_out_together(ask, waits, seconds, limit):
    with endpoint(lambda _: limit if sum(waits) < seconds else chat("hi")) as (url, requests):
        rows = ask(Target("m", base_url=url), "openai", [HELLO] * 30, {}, observer=(seen := Notes()))
    assert [row["answer"] for row in rows] == ["hi"] * 30
    assert seconds <= sum(waits) <= seconds + 30  # apart, eight workers would each have waited that long
    assert len(requests) <= 30 + 8 * len(waits)
    assert any("for the server's rate limit" in note for note in seen.notes)


def test_a_rate_limit_that_never_lifts_stops_the_run(ask, waits):
    with endpoint(lambda _: (429, {})) as (url, _), pytest.raises(CrossvetError, match="did not lift"):
        ask(Target("m", base_url=url), "openai", [HELLO] * 200, {})
    assert 120 < sum(waits) < 200


@pytest.mark.parametrize(
    "refusal",
    [
        (400, {"error": {"message": "The prompt exceeds the context window."}}),
        (403, {"error": {"message": "This model requires moderation. Your input was flagged."}}),
    ],
)
def test_refusals_of_single_prompts_do_not_stop_the_run(ask, refusal):
    with endpoint(lambda request: chat("hi") if request.body["prompt"] == "b" else refusal) as (url, _):
        rows = ask(Target("m", base_url=url, batch_size=1), "openai", [*"aaaaaaab"], {})
    assert [row["finish"] for row in rows] == ["error"] * 7 + ["eos"]


def test_probe_calls_a_key_refused_however_often_the_server_says_so():
    def respond(request):
        return (400, {"error": "top_p is not supported"}) if request.body["top_p"] < 1 else chat("a b c")

    with endpoint(respond) as (url, _):
        report = crossvet.probe(Target("m", base_url=url), runtime="openai", keys=["top_p"])
    assert report.keys["top_p"].verdict == "refused"


@contextmanager
def trickling(kind, piece, count):
    """It sends its headers, then that many pieces, and then nothing until the client leaves."""

    def serve():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\n\r\n" % kind)
            for _ in range(count):
                connection.sendall(piece)
                SLEEP(0.05)
            while connection.recv(4096):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(
    "reply",
    [(b"application/json", b" ", 2000), (b"text/event-stream", b": ping\n\n", 2000)],
    ids=["spaces", "pings"],
)
def test_the_timeout_bounds_a_reply_that_trickles(ask, monkeypatch, reply):
    monkeypatch.setattr("crossvet.engine.http._ATTEMPTS", 1)
    with trickling(*reply) as url:
        (row,) = ask(Target("m", base_url=url, info={"timeout": 1}), "openai", [HELLO], {})
    assert "timed out after 1 s" in row["error"]["message"]


def test_an_event_that_the_stream_marks_as_an_error_is_one(ask, monkeypatch):
    monkeypatch.setattr("crossvet.engine.http._ATTEMPTS", 1)
    with trickling(b"text/event-stream", b'event: error\ndata: {"message": "on fire"}\n\n', 1) as url:
        (row,) = ask(Target("m", base_url=url), "openai", [HELLO], {})
    assert "failed: on fire" in row["error"]["message"]


class TestResuming:
    @pytest.fixture
    def go_on(self):
        """Of an interview that a 401 ended after its first answer."""
        write(Path("p.ndjson"), prompt_rows([*"abc"]))
        replies = iter([chat("kept"), (401, {}), chat("new"), chat("new")])

        def go_on(model="m", info=None, **options):
            target = Target(model, base_url=url, batch_size=1, info={"timeout": 60} if info is None else info)
            return crossvet.interview(
                "p.ndjson", target, runtime="openai", **{"output": "a.ndjson", **options}
            )

        with endpoint(lambda _: next(replies)) as (url, _):
            with pytest.raises(CrossvetError, match="1 answer is safe"):
                go_on()
            yield go_on

    @pytest.mark.parametrize("info", [{"timeout": 600}, {}, {"headers": {"X-Team": "blue"}, "timeout": 60}])
    def test_a_setting_that_cannot_change_an_answer_may_change(self, go_on, info):
        assert Path(go_on(info=info)).read_text().count('"kept"') == 1
        assert go_on().answers == 3  # and the file, with rows of both settings, is still this run's

    @pytest.mark.parametrize(
        ("change", "difference"),
        [
            ({"model": "n"}, '--model was "m" and is now "n"'),
            ({"overrides": {"max_new_tokens": 9}}, "max_new_tokens was 1024 and is now 9"),
            ({"info": {"dialect": "vllm"}}, '--info dialect was not given and is now "vllm"'),
            ({"iterations": 2}, "--iterations changed"),
        ],
    )
    def test_a_refusal_says_what_differs(self, go_on, change, difference):
        with pytest.raises(crossvet.InputError, match=f"holds another run: {difference}\\. Choose"):
            go_on(**change)

    def test_so_it_does_for_other_prompts(self, go_on):
        write(Path("p.ndjson"), prompt_rows([*"abd"]))
        with pytest.raises(crossvet.InputError, match="another run: the prompts changed"):
            go_on()
