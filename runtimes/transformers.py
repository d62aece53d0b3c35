"""Hugging Face transformers, in process."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from crossvet.decoding.ledger import Ledger, Support, emulated, native
from crossvet.decoding.params import Params
from crossvet.engine.common import check_quant, core_claims
from crossvet.engine.findings import Finding, package_finding
from crossvet.engine.protocol import Engine, Target
from crossvet.engine.registry import require

from .cuda import torch_finding


class TransformersRuntime:
    name = "transformers"
    options: Collection[str] = (
        *("revision", "tokenizer", "dtype", "quant", "device", "context", "batch_size", "info"),
        *("trust_remote_code", "adapter", "gpusplit"),
    )

    def translate(self, params: Params, target: Target) -> Mapping[str, Support]:
        check_quant(target, self.name, ("int8", "nf4", "fp4"))
        return {
            **core_claims(params),
            "max_new_tokens": native(max_new_tokens=params.max_new_tokens),
            "min_new_tokens": native(min_new_tokens=params.min_new_tokens),
            "do_sample": native(do_sample=params.samples),
            "temperature": native(temperature=params.temperature)
            if params.samples
            else native(do_sample=False),
            "top_k": native(top_k=max(params.top_k, 0)) if params.samples else native(do_sample=False),
            "top_p": native(top_p=params.top_p),
            "min_p": native(min_p=params.min_p),
            "repetition_penalty": native(repetition_penalty=params.repetition_penalty),
            "repeat_last_n": emulated("crossvet shows the penalty only these tokens"),
            "presence_penalty": emulated("by a logits processor"),
            "frequency_penalty": emulated("by a logits processor"),
            "no_repeat_ngram_size": native(no_repeat_ngram_size=params.no_repeat_ngram_size),
            "seed": emulated("each answer has a generator of its own, so it repeats alone in float32"),
            "num_beams": native(num_beams=params.num_beams),
            "length_penalty": native(length_penalty=params.length_penalty),
            "num_return_sequences": native(num_return_sequences=params.num_return_sequences),
        }

    def open(self, target: Target, ledgers: Sequence[Ledger]) -> Engine:
        require("transformers", "torch", "transformers", "accelerate")
        require("lora", *(["peft"] if target.adapter else []))
        require("bitsandbytes", *(["bitsandbytes"] if target.quant else []))
        from .transformers_engine import TransformersEngine

        return TransformersEngine(target)

    def diagnose(self) -> Iterator[Finding]:
        yield (engine := package_finding("transformers", "transformers", "torch", "accelerate"))
        yield package_finding("lora", "peft", subject="transformers --adapter")
        yield package_finding("bitsandbytes", "bitsandbytes", subject="transformers --quant")
        if not engine.fix:
            yield torch_finding()
