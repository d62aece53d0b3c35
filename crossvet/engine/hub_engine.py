"""The start of any engine that runs a Hugging Face model in this process."""

from crossvet.decoding.beams import Vocabulary
from crossvet.engine.common import encoder_decoder_refusal
from crossvet.engine.hub import locate
from crossvet.engine.protocol import Target
from crossvet.engine.tokenizer import HubTokenizer
from crossvet.errors import InputError


class HubEngine:
    runs_encoder_decoders = False

    def __init__(self, target: Target) -> None:
        self.target = target
        self.files = locate(target.model, target.revision)
        if self.files.is_encoder_decoder and not self.runs_encoder_decoders:
            raise encoder_decoder_refusal(target.model)
        self.tokenizer = HubTokenizer(target, self.files)
        self.adapter = locate(target.adapter) if target.adapter else None
        if self.adapter and not self.adapter.settings("adapter_config.json"):
            raise InputError(f"{target.adapter} has no adapter_config.json. Give --adapter a LoRA adapter.")
        self.revision = "+".join(files.revision for files in (self.files, self.adapter) if files)

    @property
    def context(self) -> int | None:
        return self.tokenizer.context

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokenizer.end_ids, self.tokenizer.pad_id, not self.files.is_encoder_decoder)

    def adapter_folder(self) -> str | None:
        if self.adapter is None:
            return None
        if not any(map(self.adapter.fetch, ("adapter_model.safetensors", "adapter_model.bin"))):
            raise InputError(f"{self.adapter.name} has no adapter_model.safetensors. Copy the adapter again.")
        return str(self.adapter.folder)
