"""The `command` runtime on llama.cpp's own command-line tool."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from crossvet_runtimes.command.profile import Profile

from conforming import InBrief
from crossvet import Target
from tiny_models import load, plain_transformers

ARGUMENTS = ["-ctk", "f32", "-ctv", "f32", "-fa", "off", "--threads", "1"]


@pytest.fixture(scope="module")
def tool(executable, tiny_gguf):
    program = str(Path(executable.path).with_name("llama-completion"))
    info = {"profile": "llama-completion", "program": program, "args": ARGUMENTS}
    return Target(str(tiny_gguf), tokenizer=str(tiny_gguf.with_name("model")), batch_size=2, info=info)


class TestCommand(InBrief):
    runtime = "command"
    compared = 16
    draws = 60  # each is a process

    @pytest.fixture(scope="class")
    @classmethod
    def target(cls, tool):
        return tool


def test_prompts_as_arguments_with_their_echo(ask, tool):
    bundled = Profile.load("llama-completion").model_dump()
    arguments = [word for word in bundled["arguments"][:-2] if word != "--no-display-prompt"]
    changes = {"arguments": arguments, "prompt": "--prompt", "echoes_prompt": True}
    Path("echo.json").write_text(json.dumps(bundled | changes))
    prompts = ["--help", "def $(id) \\n 'a'\n", " the goat"]
    echoing = replace(tool, tokenizer=None, info={**tool.info, "profile": "echo.json"})
    by_argument, by_stdin = (
        ask(each, "command", prompts, {"max_new_tokens": 12}) for each in (echoing, tool)
    )
    decode = load(tool.tokenizer)[1].decode
    expected = [
        decode(plain_transformers(tool.tokenizer, prompt, max_new_tokens=12, repetition_penalty=1.0)[0])
        for prompt in prompts
    ]
    assert [row["answer"] for row in by_argument] == [row["answer"] for row in by_stdin] == expected


def test_a_model_that_does_not_load_is_an_error_in_the_programs_words(ask, tool):
    (row,) = ask(replace(tool, model="absent.gguf"), "command", ["def"], {})
    assert "llama-completion exited with status 1" in row["error"]["message"]
