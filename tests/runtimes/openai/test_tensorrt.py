import pytest

from conforming import InBrief
from crossvet import InputError, Target
from crossvet.conformance import make_model
from crossvet.engine.registry import find_runtime
from fake_endpoint import chat, endpoint
from trtllm_server import trtllm_serve

BEAMS = {"num_beams": 4, "num_return_sequences": 3, "max_new_tokens": 6}
CHAT = [{"role": "user", "content": "write it down"}]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with trtllm_serve(make_model(tmp_path_factory.mktemp("trtllm"))) as served:
        yield served


@pytest.mark.slow
class TestTensorRT(InBrief):
    runtime = "tensorrt-llm"
    compared = 14
    draws = 100  # the sampler is the stand-in's, so this checks only what is sent

    @pytest.fixture(scope="class")
    @classmethod
    def target(cls, served):
        return Target("tiny", base_url=served[0])


def test_the_runtime_and_the_dialect_send_the_same(ask, served):
    url, requests = served
    keys = {"temperature": 0.7, "top_k": 40, "repetition_penalty": 1.2, "max_new_tokens": 6}
    (by_name,) = ask(Target("m", base_url=url), "tensorrt-llm", [CHAT], keys)
    ask(Target("m", base_url=url, info={"dialect": "TensorRT-LLM"}), "openai", [CHAT], keys)
    assert (by_name["runtime"], by_name["error"]) == ("tensorrt-llm", None)
    assert requests[-1].body == requests[-2].body


@pytest.mark.parametrize("prompt", ["def", CHAT])
def test_one_request_gives_a_row_for_each_beam_and_stops_cut_each(ask, served, prompt):
    url, requests = served
    whole = ask(Target("m", base_url=url), "tensorrt-llm", [prompt], BEAMS)
    assert [(row["sample"], row["sample_kind"], row["completion_tokens"]) for row in whole] == [
        (sample, "beam", None) for sample in range(3)
    ]
    assert len({row["answer"] for row in whole}) == 3
    requests.clear()
    stop = whole[1]["answer"][-2:]
    cut = ask(Target("m", base_url=url), "tensorrt-llm", [prompt], BEAMS | {"stop": stop})
    assert [row["answer"] for row in cut] == [row["answer"].partition(stop)[0] for row in whole]
    assert [(each.body["best_of"], each.body["n"]) for each in requests] == [(4, 3)]


def test_beams_are_put_in_order_and_a_missing_one_is_an_error(ask, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)

    def respond(request):
        indices = map(int, request.body["prompt"])
        return 200, {"choices": [{"index": n, "text": f"beam {n}", "finish_reason": "stop"} for n in indices]}

    with endpoint(respond) as (url, _):
        rows = ask(Target("m", base_url=url), "tensorrt-llm", ["201", "01"], BEAMS)
    assert [row["answer"] for row in rows] == ["beam 0", "beam 1", "beam 2", "", "", ""]
    assert all("2 of the 3 beams" in row["error"]["message"] for row in rows[3:])


@pytest.mark.parametrize("finish", ["cancelled", "timeout"])
def test_an_answer_that_the_server_gave_up_on_is_asked_again(ask, monkeypatch, finish):
    monkeypatch.setattr("time.sleep", lambda _: None)
    replies = iter([chat("ha", finish), chat("half")])
    with endpoint(lambda _: next(replies)) as (url, _):
        assert ask(Target("m", base_url=url), "tensorrt-llm", [CHAT], {})[0]["answer"] == "half"


def test_a_field_outside_the_schema_is_an_error_in_the_servers_words(ask, served):
    target = Target("m", base_url=served[0], info={"body": {"beam_search_diversity_rate": 1.0}})
    (row,) = ask(target, "tensorrt-llm", ["def"], {})
    assert (
        "400 Bad Request: 1 validation error for Text beam_search_diversity_rate" in row["error"]["message"]
    )


def test_fields_for_chat_are_sent_with_messages_only(ask, served):
    url, requests = served
    keys = {"reasoning_effort": "high", "chat_template_kwargs": {"opening": "a"}}
    with pytest.warns(UserWarning, match="no effect on prompts that are strings"):
        rows = ask(
            Target("m", base_url=url, batch_size=1), "tensorrt-llm", ["def", CHAT], keys | {"max_tokens": 2}
        )
    assert [row["error"] for row in rows] == [None, None]
    assert [keys.items() <= each.body.items() for each in requests[-2:]] == [False, True]


def test_groups_of_beams_are_refused_with_the_reason(ask, served):
    keys = {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1}
    with pytest.raises(InputError, match=r"num_beam_groups is unsupported: .*no groups.*nearly alike"):
        ask(Target("m", base_url=served[0]), "tensorrt-llm", ["def"], keys)


@pytest.mark.parametrize(
    ("runtime", "info", "message"),
    [
        ("tensorrt-llm", {}, "--base-url"),
        ("openai", {"dialect": "vllm"}, "--base-url"),
        ("tensorrt-llm", {"dialect": "vllm"}, "no option 'dialect'"),
    ],
)
def test_it_never_falls_back_on_openai(monkeypatch, runtime, info, message):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-set")
    with pytest.raises(InputError, match=message):
        find_runtime(runtime).open(Target("m", info=info), [])  # opening sends nothing
