"""llama.cpp's quantisations, and the precision and device that its rows name."""

import json
import shutil
import subprocess
from pathlib import Path

import gguf
import pytest
from crossvet_runtimes.llamacpp.header import Header
from hypothesis import given
from hypothesis import strategies as st

from crossvet import InputError, Target
from fake_hub import COMMIT, NAME, hub
from gguf_writer import write_gguf
from helpers import read

SHORT = {"max_new_tokens": 12}


def test_each_quantisation_is_made_once_and_gives_the_tokens_of_one_made_by_hand(
    cli, ask, executable, tiny_gguf, tmp_path, monkeypatch
):
    monkeypatch.setenv("CROSSVET_CACHE", str(tmp_path / "cache"))
    flags = ("--runtime", "llamacpp", "--model", tiny_gguf, "--quant", "Q4_K_M,q8_0", "--limit", 1, "--fresh")
    first, again = (cli("run", *flags, "--set", "max_new_tokens=12", "--format", "json") for _ in range(2))
    assert (first.stderr.count("Quantising"), again.stderr.count("Quantising")) == (2, 0)
    assert "15 of 21 tensors have another type" in again.stderr
    rows = [read(cell["interview"])[0] for cell in json.loads(again.stdout)["cells"]]
    assert [row["run"]["dtype"] for row in rows] == ["Q4_K_M", "Q8_0"]
    assert len(list(tmp_path.glob("cache/llamacpp/*/*.gguf"))) == 2

    by_hand = tmp_path / "misnamed-Q8_0.gguf"
    quantize = Path(executable.path).with_name("llama-quantize")
    subprocess.run([quantize, tiny_gguf, by_hand, "Q4_K_M"], check=True, capture_output=True)
    (row,) = ask(by_hand, "llamacpp", [rows[0]["prompt"]], SHORT)
    assert (row["token_ids"], row["run"]["dtype"]) == (rows[0]["token_ids"], "Q4_K_M")
    with pytest.raises(InputError, match="already quantised, to Q4_K_M"):
        ask(Target(str(by_hand), quant="Q2_K"), "llamacpp", ["def"], SHORT)


def test_a_quantisation_that_cannot_be_made_is_named_and_leaves_nothing(
    ask, tiny_gguf, tmp_path, monkeypatch
):
    monkeypatch.setenv("CROSSVET_CACHE", str(tmp_path / "cache"))
    with pytest.raises(InputError, match="Did you mean 'Q4_K_M'"):
        ask(Target(str(tiny_gguf), quant="Q4KM"), "llamacpp", ["def"], SHORT)
    (cut := tmp_path / "cut.gguf").write_bytes(tiny_gguf.read_bytes()[:50_000])
    with pytest.raises(InputError, match="could not make Q8_0"):
        ask(Target(str(cut), quant="Q8_0"), "llamacpp", ["def"], SHORT)
    assert not list(tmp_path.glob("cache/llamacpp/*/*"))


def test_a_gguf_from_a_mirror_runs_and_records_its_commit(ask, tiny_gguf, tmp_path):
    (published := tmp_path / "published").mkdir()
    shutil.copy(tiny_gguf, published)
    with hub(published, tmp_path / "hub"):
        (row,) = ask(Target(NAME, quant="Q8_0"), "llamacpp", ["def"], SHORT)
    assert (row["run"]["revision"], row["run"]["dtype"]) == (COMMIT, "Q8_0")


@given(st.integers(0, 4000), st.binary(max_size=9))
def test_a_damaged_header_is_read_without_an_error(tiny_gguf, length, junk):
    (damaged := tiny_gguf.with_name("damaged")).write_bytes(tiny_gguf.read_bytes()[:length] + junk)
    assert Header.read(str(tiny_gguf)) == Header("llama", "F32", 2)
    assert Header.read(str(damaged)).architecture == "llama" or length < 100


def test_a_warning_about_the_tokenizer_is_passed_on(ask, tiny_gguf, tmp_path, monkeypatch):
    monkeypatch.setattr(gguf.GGUFWriter, "add_tokenizer_pre", lambda *_: None)
    with pytest.warns(UserWarning, match="llama.cpp says: load: missing pre-tokenizer"):
        ask(write_gguf(tiny_gguf.with_name("model"), tmp_path / "old.gguf"), "llamacpp", ["def"], SHORT)


def test_a_last_assistant_message_is_continued_once_on_either_api(ask, serve, tiny_gguf):
    prompt = [{"role": "user", "content": "write it down"}, {"role": "assistant", "content": "def total"}]
    with serve(tiny_gguf) as url:
        rows = [
            ask(Target("m", base_url=url, info=info), runtime, [prompt], SHORT, stream=stream)[0]
            for runtime, info in (("llamacpp", {}), ("openai", {"dialect": "llamacpp"}))
            for stream in (False, True)
        ]
    assert [row["answer"] for row in rows] == ["def total" + rows[0]["raw_answer"]] * 4


# The real server, behind a script that lists a GPU and refuses all layers if it is to seem too small.
WITH_A_GPU = """#!/bin/sh
case "$*" in
    --list-devices) printf 'Available devices:\\n  CUDA0: Test (8000 MiB, 8000 MiB free)\\n'; exit;;
    *"--fit off --gpu-layers all"*) {when_told_all};;
esac
exec {server} "$@"
"""


@pytest.mark.parametrize(
    ("fits", "arguments", "device"),
    [
        (True, [], "gpu"),
        (False, [], "gpu+cpu"),
        (False, ["-ngl", 99], "gpu"),
        (True, ["-ngl", 1], "gpu+cpu"),
        (True, ["--cpu-moe"], "gpu+cpu"),
        (True, ["-ngl", 0], "cpu"),
    ],
)
def test_the_row_says_gpu_only_if_every_layer_is_there(
    ask, executable, tiny_gguf, recwarn, fits, arguments, device
):
    when_told_all = "true" if fits else "echo cudaMalloc failed: out of memory; exit 1"
    (script := Path("server").resolve()).write_text(
        WITH_A_GPU.format(server=executable.path, when_told_all=when_told_all)
    )
    script.chmod(0o755)
    target = Target(str(tiny_gguf), info={"server": str(script), "args": arguments})
    assert ask(target, "llamacpp", ["def"], SHORT)[0]["run"]["device"] == device
    assert any("runs on the CPU" in str(each.message) for each in recwarn) == (not fits and not arguments)
