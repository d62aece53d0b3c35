"""Finds a GGUF file, on disk or on the hub."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crossvet.engine.hub import hub_errors, locate, stamp
from crossvet.errors import InputError

_LATER_SHARD = re.compile(r"-(?!00001)\d{5}-of-\d{5}\.gguf$")
_FIRST_SHARD = re.compile(r"-00001(-of-\d{5}\.gguf)$")

# The key, the type and length of its value, and the one family of encoder-decoders that llama.cpp knows.
_T5 = re.compile(rb"general\.architecture.{12}t5", re.DOTALL)


@dataclass(frozen=True)
class Gguf:
    file: str
    revision: str
    repository: str | None = None

    @classmethod
    def find(cls, model: str, quant: str | None = None, revision: str | None = None) -> "Gguf":
        """`model` is a file, or a folder or hub name with an optional `:Q4_K_M`."""
        path = Path(model).expanduser()
        if not path.exists() and ":" in model:
            model, _, quant = model.rpartition(":")
            path = Path(model).expanduser()
        if path.is_dir():
            path /= choose(model, sorted(file.name for file in path.iterdir()), quant)
        elif path.is_file() and quant:
            raise InputError(f"{model} is quantised as it is. Leave --quant out.")
        if path.is_file():
            if revision:
                raise InputError(f"{model} is not on the hub, so it has no revisions. Leave --revision out.")
            return cls(str(path), stamp([path]))
        if path.suffix == ".gguf":
            raise InputError(f"{model}: no such file. Check the path.")

        from huggingface_hub import list_repo_files

        files = locate(model, revision)
        try:
            with hub_errors(model):
                names = list_repo_files(model, revision=files.commit)
        except InputError:  # offline, what was downloaded before will do
            if not (names := [str(file.relative_to(files.folder)) for file in files.folder.rglob("*.gguf")]):
                raise
        return cls(choose(model, names, quant), files.revision, model)

    def download(self) -> str:
        if self.repository is None:
            return self.file
        from huggingface_hub import snapshot_download

        with hub_errors(self.repository):
            shards = _FIRST_SHARD.sub(r"-*\1", self.file)
            return str(
                Path(
                    snapshot_download(self.repository, revision=self.revision, allow_patterns=shards),
                    self.file,
                )
            )


def has_encoder(path: str) -> bool:
    with Path(path).open("rb") as file:
        return bool(_T5.search(file.read(4096)))  # converters write the architecture first


def choose(model: str, names: Sequence[str], quant: str | None) -> str:
    files = [
        name
        for name in names
        if name.endswith(".gguf") and not _LATER_SHARD.search(name) and "mmproj" not in name
    ]
    if not files:
        raise InputError(
            f"{model} has no GGUF file. Give llamacpp a .gguf file, or a hub name as REPO:Q4_K_M."
        )
    wanted = re.compile(rf"(^|[-._/]){re.escape(quant or '')}(-00001-of-\d+)?\.gguf$", re.IGNORECASE)
    matching = [name for name in files if not quant or wanted.search(name)]
    if len(matching) != 1:
        raise InputError(
            f"Choose one file of {model} by the end of its name, as {model}:Q4_K_M. "
            f"It has {', '.join(files)}."
        )
    return matching[0]
