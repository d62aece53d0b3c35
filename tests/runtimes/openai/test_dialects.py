"""Each service's dialect, against a loopback stand-in that refuses what the service is known to refuse."""

import json

import pytest

from crossvet import CrossvetError, InputError, Target, load_params
from crossvet.decoding.ledger import Ledger
from crossvet.engine.registry import find_runtime
from fake_endpoint import chat, endpoint, flags_for
from helpers import read

pytestmark = pytest.mark.filterwarnings("ignore:.*approximated")

HELLO = [{"role": "user", "content": "hello"}]
COMMON = {"model", "messages", "stream", "temperature", "top_p"}
PENALTIES = {"presence_penalty", "frequency_penalty"}


def gemini(body):
    if unknown := sorted(body.keys() - COMMON - {"max_tokens", "stream_options", "reasoning_effort"}):
        lines = (
            f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.' for name in unknown
        )
        return 400, json.dumps([{"error": {"code": 400, "message": "\n".join(lines)}}])
    return None


def anthropic(body):
    if {"temperature", "top_p"} <= body.keys():
        return 400, {
            "error": {"message": "`temperature` and `top_p` cannot both be specified for this model."}
        }
    return None


def azure(body):
    if "max_tokens" in body:
        message = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
        return 400, {"error": {"message": message, "param": "max_tokens", "code": "unsupported_parameter"}}
    return None


def mistral(body):
    if unknown := sorted(body.keys() - COMMON - PENALTIES - {"max_tokens", "random_seed"}):
        detail = [{"loc": ["body", name], "msg": "Extra inputs are not permitted"} for name in unknown]
        return 422, {"object": "error", "message": {"detail": detail}}
    return None


def sglang(body):
    if body.get("top_k") == 0:
        return 400, {"object": "error", "message": "top_k must be -1 (disable) or at least 1, got 0."}
    return None


def openrouter(body):
    """Its one provider of the model has neither penalties nor top-k."""
    if body.get("provider", {}).get("require_parameters") and body.keys() & {*PENALTIES, "top_k"}:
        return 404, {"error": {"message": "No endpoints found that can handle the requested parameters."}}
    return None


def llamacpp(body):
    if body.get("repeat_last_n", 0) < 0:
        return 400, {"error": {"message": "Field 'repeat_last_n': Value must be between 0 and 2147483647"}}
    return None


SERVICES = {each.__name__: each for each in (gemini, anthropic, azure, mistral, sglang, openrouter, llamacpp)}


def stand_in(service):
    return endpoint(lambda request: SERVICES[service](request.body) or chat("hi"))


def ledger(keys, address=None, **info):
    params = load_params(keys)
    return Ledger.build(
        params, find_runtime("openai").translate(params, Target("m", base_url=address, info=info))
    )


@pytest.mark.parametrize("service", SERVICES)
def test_a_service_takes_what_its_dialect_sends(ask, service):
    with stand_in(service) as (url, requests):
        for keys in ({}, {"temperature": 0.7}, {"temperature": 1, "top_p": 0.9}, {"top_k": 0, "stop": "END"}):
            (row,) = ask(Target("m", base_url=url, info={"dialect": service}), "openai", [HELLO], keys)
            assert (row["answer"], row["error"]) == ("hi", None)
            for entry in row["run"]["ledger"].values():
                assert entry["sent"].items() <= requests[-1].body.items()
    assert [request.body.get("temperature") for request in requests[:2]] == [0, 0.7]


def test_llama_server_is_sent_a_window_that_covers_the_context(ask):
    with stand_in("llamacpp") as (url, requests):
        for keys in ({"repetition_penalty": 1.1}, {"repetition_penalty": 1.1, "repeat_last_n": -1}):
            ask(Target("m", base_url=url, info={"dialect": "llamacpp"}), "openai", [HELLO], keys)
    assert [request.body["repeat_last_n"] for request in requests] == [2**20] * 2


@pytest.mark.parametrize(
    ("service", "dialect", "advice", "info"),
    [
        ("gemini", "openai", "presence_penalty and frequency_penalty and seed", None),
        ("anthropic", "openai", "refuses top_p", None),
        ("mistral", "openai", "refuses seed", None),
        ("sglang", "vllm", "refuses top_k", None),
        ("azure", "openai", "refuses max_tokens", {"limit_field": "max_completion_tokens"}),
    ],
)
def test_in_another_dialect_the_run_stops_early_and_its_advice_works(cli, service, dialect, advice, info):
    with stand_in(service) as (url, requests):
        command = ("interview", *flags_for(url), "--output", "a.ndjson")
        said = cli(*command, "--info", json.dumps({"dialect": dialect}), status=1).stderr
        assert advice in said
        assert len(requests) <= 12
        advised = json.loads(said.partition("add --info '")[2].partition("'")[0])
        assert info in (None, advised)
        cli(*command, "--info", json.dumps({"dialect": dialect, **advised}))
    assert [row["answer"] for row in read("a.ndjson")] == ["hi"] * 60


def test_a_refused_key_of_the_params_is_to_be_dropped(ask):
    target = {"info": {"dialect": "openrouter", "body": {"provider": {"only": ["one"]}}}}
    with stand_in("openrouter") as (url, requests), pytest.raises(CrossvetError, match="--drop top_k"):
        ask(Target("m", base_url=url, **target), "openai", [HELLO] * 9, {"top_k": 40})
    assert requests[0].body["provider"] == {"require_parameters": True, "only": ["one"]}
    assert requests[0].body["plugins"] == [{"id": "context-compression", "enabled": False}]


@pytest.mark.parametrize(
    ("dialect", "keys", "key", "status"),
    [
        ("anthropic", {"temperature": 1.2}, "temperature", "unsupported"),
        ("anthropic", {"temperature": 0.7, "top_p": 0.9}, "top_p", "unsupported"),
        ("anthropic", {"presence_penalty": 1}, "presence_penalty", "unsupported"),
        ("anthropic", {"reasoning_effort": "low"}, "reasoning_effort", "unsupported"),
        ("anthropic", {"temperature": 0.7}, "seed", "approximated"),
        ("gemini", {"frequency_penalty": 1}, "frequency_penalty", "unsupported"),
        ("gemini", {"temperature": 0.7}, "seed", "approximated"),
        ("ollama", {"top_k": 20}, "top_k", "unsupported"),
        ("ollama", {"repetition_penalty": 1.2}, "repetition_penalty", "unsupported"),
        ("ollama", {"temperature": 0.7}, "temperature", "approximated"),
        ("sglang", {"top_k": 20}, "top_k", "native"),
        ("sglang", {"top_k": 20, "top_p": 0.9}, "top_p", "approximated"),
        ("sglang", {"repetition_penalty": 1.2}, "repetition_penalty", "approximated"),
        ("openrouter", {"min_p": 0.1}, "min_p", "native"),
        ("tensorrt-llm", {"repetition_penalty": 1.2}, "repetition_penalty", "approximated"),
        ("tensorrt-llm", {"min_p": 0.1}, "min_p", "approximated"),
        ("tensorrt-llm", {"min_p": 0.1}, "seed", "approximated"),
    ],
)
def test_the_ledger_owns_up(dialect, keys, key, status):
    assert ledger(keys, dialect=dialect).entries[key].status == status


@pytest.mark.parametrize("seed", [None, 7])
def test_a_seed_that_the_body_replaces_is_not_native(seed):
    assert ledger({"temperature": 1}, body={"seed": seed}).entries["seed"].status == "approximated"


def test_the_body_cannot_turn_greedy_decoding_into_sampling():
    target = Target("m", base_url="http://127.0.0.1:9", info={"body": {"temperature": None}})
    with pytest.raises(InputError, match="do_sample=true"):
        find_runtime("openai").open(target, [ledger({})])


@pytest.mark.parametrize(
    ("address", "dialect"),
    [
        ("https://openrouter.ai/api/v1", "openrouter"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "gemini"),
        ("https://API.Anthropic.com/v1/", "anthropic"),
        ("https://team.openai.azure.com/openai/v1", "azure"),
        ("https://api.mistral.ai/v1", "mistral"),
        ("https://api.anthropic.com.example.test/v1", "openai"),
        ("http://127.0.0.1:11434/v1", "openai"),
    ],
)
def test_the_address_chooses_the_dialect_where_it_is_certain(address, dialect):
    """Making a ledger sends nothing."""
    keys = {"temperature": 1.7, "top_k": 9, "presence_penalty": 1}
    assert ledger(keys, address) == ledger(keys, "http://127.0.0.1:9", dialect=dialect)
    assert ledger(keys, address, dialect="vllm") == ledger(keys, "http://127.0.0.1:9", dialect="vllm")


def test_azure_gets_its_key_in_its_own_header_and_a_bare_address_its_path(ask, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-1234")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "only for Azure's own hosts")
    with stand_in("azure") as (url, requests):
        ask(Target("m", base_url=url.removesuffix("/v1"), info={"dialect": "azure"}), "openai", [HELLO], {})
    assert (requests[0].path, requests[0].headers["api-key"]) == ("/openai/v1/chat/completions", "key-1234")


def test_openai_base_url_is_used_and_recorded_unless_the_flag_is_given(ask, monkeypatch):
    monkeypatch.setattr("crossvet_runtimes.openai._OPENAI", "http://127.0.0.1:9/v1")
    with endpoint(lambda _: chat("variable")) as (first, _), endpoint(lambda _: chat("flag")) as (second, _):
        monkeypatch.setenv("OPENAI_BASE_URL", first)
        rows = [ask(Target("m", base_url=url), "openai", [HELLO], {})[0] for url in (None, second)]
    assert [(row["answer"], row["run"]["options"]["base_url"]) for row in rows] == [
        ("variable", first),
        ("flag", second),
    ]
    assert "max_tokens" in rows[0]["run"]["ledger"]["max_new_tokens"]["sent"]


@pytest.mark.parametrize("dialect", ["ollama", "gemini", "anthropic"])
def test_plain_text_is_refused_where_the_server_would_not_take_it_as_it_is(ask, dialect):
    with (
        endpoint(lambda _: chat("hi")) as (url, requests),
        pytest.raises(InputError, match="only chat messages"),
    ):
        ask(Target("m", base_url=url, info={"dialect": dialect}), "openai", ["def"], {})
    assert not requests
