"""Finds a model's files, in a folder or on the Hugging Face Hub."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from crossvet.errors import CrossvetError, InputError, first_line
from crossvet.files import digest, parse_json, read_text

_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.tiktoken", "*.jinja", "*.py")
_WEIGHTS = ("*.safetensors", "*.bin", "*.gguf")
_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    """Of a hub model, this holds the configuration and tokenizer, and weights only once fetched."""
    commit: str | None

    @property
    def revision(self) -> str:
        """The hub's commit, or a stamp that changes with any of a folder's files."""
        return self.commit or stamp(
            [
                file
                for file in sorted(self.folder.iterdir())
                if any(fnmatch(file.name, pattern) for pattern in (*_SMALL_FILES, *_WEIGHTS))
            ]
        )

    def settings(self, file_name: str) -> dict[str, Any]:
        path = self.folder / file_name
        document = parse_json(read_text(path), path) if path.exists() else {}
        if not isinstance(document, dict):
            raise InputError(f"{path}: expected one JSON object. Copy the model again.")
        return {**(document.get("text_config") or {}), **document}

    @property
    def context(self) -> int | None:
        config = self.settings("config.json")
        return next((config[key] for key in _CONTEXT_KEYS if config.get(key)), None)

    @property
    def is_encoder_decoder(self) -> bool:
        config = self.settings("config.json")
        return bool(config.get("is_encoder_decoder") or "decoder_start_token" in config)  # once converted

    def fetch(self, *patterns: str) -> None:
        if self.commit:
            _download(self.name, self.commit, patterns)

    def with_weights(self) -> Path:
        """The folder, once it holds the weights in one format."""
        self.fetch("model*.safetensors")
        if not any(self.folder.glob("model*.safetensors")):
            self.fetch("pytorch_model*.bin")
        return self.folder


def stamp(files: Sequence[Path]) -> str:
    return "local-" + digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def locate(model: str, revision: str | None = None) -> ModelFiles:
    path = Path(model).expanduser()
    if path.is_dir():
        if revision:
            raise InputError(f"{model} is a folder, which has no revisions. Leave --revision out.")
        return ModelFiles(str(path), path, None)
    if path.exists():
        raise InputError(f"{model} is a file. Give this runtime a model's folder or its name on the hub.")
    folder = _download(model, revision, _SMALL_FILES)
    return ModelFiles(model, folder, folder.name)


def _download(model: str, revision: str | None, patterns: Sequence[str]) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    logging.getLogger("huggingface_hub._snapshot_download").addFilter(_is_news)
    with hub_errors(model), disable_progress_bars() if patterns is _SMALL_FILES else nullcontext():
        return Path(
            snapshot_download(model, revision=revision, allow_patterns=list(patterns), ignore_patterns="*/*")
        )


def _is_news(record: logging.LogRecord) -> bool:
    """crossvet asks for each format in turn, and says so itself if a model has none."""
    return not record.getMessage().startswith("No files matched")


@contextmanager
def hub_errors(model: str) -> Iterator[None]:
    from huggingface_hub.errors import HFValidationError

    try:
        yield
    except HFValidationError as error:
        raise InputError(f"{model}: no such folder, and not a hub name either. Check the path.") from error
    except Exception as error:  # its HTTP library's errors are no OSErrors, and that library changes
        raise InputError(
            f"{model}: no such folder, and the hub did not give it ({first_line(error)}). "
            "Check the name, --revision and the connection; for a gated model, run `hf auth login`."
        ) from error


@contextmanager
def loading(model: str, next_step: str) -> Iterator[None]:
    """Engines raise errors of every type for a model that they cannot load."""
    try:
        yield
    except CrossvetError:
        raise
    except Exception as error:
        raise InputError(f"{model} could not be loaded: {first_line(error)}. {next_step}") from error
