import socket

import pytest
from crossvet_runtimes.llamacpp_model import Gguf
from huggingface_hub import constants

from crossvet import InputError
from crossvet.engine.hub import hub_errors, locate

COMMIT = "c" * 40


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """The hub's cache after one GGUF was downloaded, and no network."""
    repository = tmp_path / "models--maker--tiny"
    (snapshot := repository / "snapshots" / COMMIT).mkdir(parents=True)
    (snapshot / "tiny-Q4_K_M.gguf").touch()
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(COMMIT)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return snapshot


def test_a_gguf_that_was_downloaded_is_found_offline(cached):
    found = Gguf.find("maker/tiny:Q4_K_M")
    assert (found.download(), found.revision) == (str(cached / "tiny-Q4_K_M.gguf"), COMMIT)
    with pytest.raises(InputError, match="the hub did not give it"):
        Gguf.find("maker/other:Q4_K_M")


def test_a_connection_that_fails_is_named(monkeypatch):
    from huggingface_hub import HfApi

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        hub = HfApi(f"http://127.0.0.1:{reserved.getsockname()[1]}", token=False)
        with pytest.raises(InputError, match="the connection"), hub_errors("maker/tiny"):
            hub.model_info("maker/tiny")


def test_a_config_may_say_that_it_has_no_text_config(tmp_path):
    (tmp_path / "config.json").write_text('{"text_config": null, "n_positions": 64}')
    assert locate(str(tmp_path)).context == 64
