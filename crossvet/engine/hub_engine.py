"""The start of any engine that runs a Hugging Face model in this process."""

from crossvet.engine.hub import locate
from crossvet.engine.protocol import Target
from crossvet.engine.tokenizer import HubTokenizer
from crossvet.errors import InputError


class HubEngine:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.files = locate(target.model, target.revision)
        self.tokenizer = HubTokenizer(target, self.files)
        self.adapter = locate(target.adapter) if target.adapter else None
        if self.adapter and not self.adapter.settings("adapter_config.json"):
            raise InputError(f"{target.adapter} has no adapter_config.json. Give --adapter a LoRA adapter.")
        self.revision = "+".join(files.revision for files in (self.files, self.adapter) if files)

    @property
    def context(self) -> int | None:
        return self.tokenizer.context

    def adapter_folder(self) -> str | None:
        if self.adapter is None:
            return None
        self.adapter.fetch("adapter_model.*")
        return str(self.adapter.folder)
