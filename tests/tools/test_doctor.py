import json
import sys

import pytest
import torch
from crossvet_runtimes.ctranslate2 import gpu
from crossvet_runtimes.transformers import devices


def findings(cli):
    return {
        each["subject"]: each for each in json.loads(cli("doctor", "--format", "json").stdout)["findings"]
    }


def test_it_lists_engines_devices_node_and_the_sandbox(cli):
    found = findings(cli)
    assert found.keys() >= {"transformers", "ctranslate2", "vllm", "llamacpp", "openai", "torch devices"}
    assert (found["ctranslate2"]["fix"], found["grading JavaScript"]["fix"]) == (None, None)
    assert found["sandbox"]["found"] in ("landlock", "bubblewrap")
    assert "Node.js" in cli("doctor").stdout


def test_each_missing_part_has_its_fix(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    found = findings(cli)
    assert "pip install '.[ctranslate2]'" in found["ctranslate2"]["fix"]
    assert "conda-forge llama.cpp" in found["llamacpp"]["fix"]
    assert "apt-get install nodejs" in found["grading JavaScript"]["fix"]


@pytest.mark.parametrize(
    ("build", "message"), [(None, "built for the CPU"), ("13.0", "CUDA 13.0, but the driver goes up to 12.4")]
)
def test_a_torch_that_does_not_suit_the_driver(monkeypatch, tmp_path, build, message):
    (program := tmp_path / "nvidia-smi").write_text(
        "#!/bin/sh\necho '| Driver Version: 550.5  CUDA Version: 12.4 |'"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", build)
    assert message in devices.torch_finding().found


def test_a_cublas_of_the_wrong_version(monkeypatch):
    monkeypatch.setattr(gpu, "_loads", lambda library: library == "libcublas.so.13")
    finding = gpu.device_finding(1)
    assert "needs libcublas.so.12 to use the GPU, and found libcublas.so.13" in finding.found
    assert "nvidia-cublas-cu12" in finding.fix
