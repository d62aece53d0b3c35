"""Against a real Ollama. Run these through scripts/loopback-only.sh, since it may call out."""

import os
import socket
import subprocess
import time
from contextlib import suppress

import httpx
import pytest

from crossvet import CrossvetError, InputError, Target, load_params
from crossvet.conformance import make_model
from crossvet.conformance.reference import Reference
from crossvet.records.rows import Message
from gguf_writer import write_gguf
from helpers import ROOT, unavailable

PROGRAM = ROOT / ".venv-ollama/bin/ollama"
ADDRESS = "127.0.0.1:11434"
CHAT = [{"role": "user", "content": "write it down"}]
CLOSING = "{{ range .Messages }}{{ .Role }}: {{ .Content }}</s>{{ end }}assistant:"
LEAVING_OPEN = (
    '{{ range .Messages }}{{ .Role }}: {{ .Content }}{{ if eq .Role "user" }}</s>{{ end }}{{ end }}'
)
NEUTRAL = "PARAMETER repeat_penalty 1\nPARAMETER top_k 0"
MODELS = {"usual": (CLOSING, ""), "neutral": (CLOSING, NEUTRAL), "open": (LEAVING_OPEN, NEUTRAL)}
GREEDY = {"do_sample": False, "max_new_tokens": 20}


@pytest.fixture(scope="module", autouse=True)
def reference(tmp_path_factory):
    if [name for _, name in socket.if_nameindex()] != ["lo"] or not PROGRAM.exists():
        unavailable("run these with `make test-ollama`")
    home = tmp_path_factory.mktemp("ollama")
    write_gguf(model := make_model(home / "model"), home / "tiny.gguf")
    environment = os.environ | {"HOME": str(home), "OLLAMA_HOST": ADDRESS, "OLLAMA_NO_CLOUD": "1"}
    with subprocess.Popen([PROGRAM, "serve"], env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    httpx.get(f"http://{ADDRESS}", trust_env=False)
                    break
                time.sleep(0.05)
            for name, (template, more) in MODELS.items():
                text = f'FROM ./tiny.gguf\nTEMPLATE """{template}"""\nPARAMETER num_thread 1\n{more}\n'
                (home / "Modelfile").write_text(text)
                subprocess.run([PROGRAM, "create", name], cwd=home, env=environment, check=True)
            yield Reference(model)
        finally:
            server.terminate()


def ollama(model, dialect="ollama"):
    return Target(model, base_url=f"http://{ADDRESS}", info={"dialect": dialect})


def expected(reference, prompt, **keys):
    prompt = prompt if isinstance(prompt, str) else [Message(**message) for message in prompt]
    return reference.tokenizer.decode(reference.greedy(prompt, load_params(GREEDY | keys)))


@pytest.mark.parametrize("stream", [False, True])
def test_greedy_is_native_where_the_modelfile_lets_it_be(ask, reference, stream):
    (row,) = ask(ollama("neutral"), "openai", [CHAT], GREEDY, stream=stream, strict=True)
    assert (row["answer"], row["finish"], row["completion_tokens"]) == (
        expected(reference, CHAT),
        "length",
        20,
    )
    assert (row["run"]["ledger"]["do_sample"]["status"], row["run"]["versions"]["ollama"]) == (
        "native",
        "0.24.0",
    )


def test_otherwise_the_ledger_names_the_penalty_that_it_adds(ask, reference):
    with pytest.warns(UserWarning, match="repeat_penalty of 1.1"):
        (row,) = ask(ollama("usual"), "openai", [CHAT], GREEDY)
    assert row["run"]["ledger"]["do_sample"]["status"] == "approximated"
    assert row["answer"] == expected(reference, CHAT, repetition_penalty=1.1) != expected(reference, CHAT)


def test_it_keeps_its_own_top_k_as_the_ledger_says_and_follows_the_seed(ask):
    def draws(model):
        with pytest.warns(UserWarning, match="temperature is approximated.*top_k"):
            rows = ask(
                ollama(model), "openai", [CHAT], {"temperature": 99, "max_new_tokens": 1}, iterations=90
            )
        return [row["answer"] for row in rows]

    assert draws("usual") == (usual := draws("usual"))
    assert len(set(usual)) <= 40 < len(set(draws("neutral")))


def test_plain_text_is_refused_because_it_would_be_wrapped(ask, reference):
    with pytest.raises(InputError, match="only chat messages"):
        ask(ollama("neutral"), "openai", ["write it down"], GREEDY)
    with pytest.warns(UserWarning, match="This server is Ollama"):
        (row,) = ask(ollama("neutral", "openai"), "openai", ["write it down"], GREEDY)
    assert row["answer"] == expected(reference, CHAT)


def test_a_prompt_that_it_cuts_gets_a_warning(ask):
    with pytest.warns(UserWarning, match="must have cut the prompt"):
        ask(
            ollama("neutral"), "openai", [[{"role": "user", "content": "the goat " * 800}]], {"max_tokens": 1}
        )


def test_an_assistant_message_is_continued_if_the_models_template_leaves_it_open(ask, reference):
    prompt = [*CHAT, {"role": "assistant", "content": "def total"}]
    (row,) = ask(ollama("open"), "openai", [prompt], GREEDY)
    assert row["answer"] == "def total" + expected(reference, "user: write it down</s>assistant: def total")
    with pytest.raises(InputError, match="closes a last assistant message"):
        ask(ollama("neutral"), "openai", [prompt], GREEDY)


def test_its_errors_are_no_answers(ask):
    with pytest.raises(CrossvetError, match=r"404.*absent"):
        ask(ollama("absent"), "openai", [CHAT], GREEDY)
    with pytest.raises(CrossvetError, match=r"in a row.*does not support thinking"):
        ask(ollama("neutral"), "openai", [CHAT] * 9, GREEDY | {"reasoning_effort": "low"})
