"""What the keys mean, computed slowly and directly. It shares no code with any runtime."""

from collections.abc import Sequence

import torch
import transformers

from crossvet.decoding.params import Params
from crossvet.files import StrPath
from crossvet.records.rows import Prompt


class Reference:
    def __init__(self, model: StrPath) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        self._model = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
        self.end: int = self._model.generation_config.eos_token_id
        self._model.generation_config = transformers.GenerationConfig(
            eos_token_id=self.end, pad_token_id=self.end
        )

    def encode(self, prompt: Prompt) -> list[int]:
        if isinstance(prompt, str):
            return list(self.tokenizer.encode(prompt))
        messages = [message.to_json() for message in prompt]
        return list(self.tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"])

    def greedy(self, prompt: Prompt, params: Params) -> list[int]:
        ids, output = self.encode(prompt), list[int]()
        while len(output) < params.max_new_tokens:
            if (token := int(self._logits(ids, output, params).argmax())) == self.end:
                break
            output.append(token)
        return output

    def beams(self, prompt: Prompt, params: Params) -> list[list[int]]:
        ids = torch.tensor([self.encode(prompt)])
        arguments = {key: value for key, value in params.given.items() if key != "seed"}
        found = self._model.generate(ids, attention_mask=torch.ones_like(ids), **arguments)
        beams = found[:, ids.shape[1] :].tolist()
        return [beam[: beam.index(self.end)] if self.end in beam else beam for beam in beams]

    def first_token_shares(self, prompt: Prompt, params: Params) -> dict[int, float]:
        shares = (self._logits(self.encode(prompt), [], params) / params.temperature).softmax(dim=0).tolist()
        ranked = sorted(range(len(shares)), key=lambda token: -shares[token])
        ranked = ranked[: params.top_k] if params.top_k > 0 else ranked
        whole, reached, kept = sum(shares[token] for token in ranked), 0.0, []
        for token in ranked:
            if reached >= params.top_p * whole or shares[token] < params.min_p * shares[ranked[0]]:
                break
            kept.append(token)
            reached += shares[token]
        return {token: shares[token] / reached for token in kept}

    def _logits(self, prompt: Sequence[int], output: list[int], params: Params) -> torch.Tensor:
        tokens = [*prompt, *output]
        with torch.no_grad():
            logits: torch.Tensor = self._model(torch.tensor([tokens])).logits[0, -1]
        window = len(tokens) if params.repeat_last_n < 0 else min(params.repeat_last_n, len(tokens))
        for token in set(tokens[len(tokens) - window :]):
            logits[token] *= 1 / params.repetition_penalty if logits[token] > 0 else params.repetition_penalty
        for token in set(output):
            logits[token] -= params.presence_penalty + params.frequency_penalty * output.count(token)
        if size := params.no_repeat_ngram_size:
            for *opening, last in zip(*(tokens[offset:] for offset in range(size)), strict=False):
                if opening == tokens[len(tokens) - size + 1 :]:
                    logits[last] = -torch.inf
        if len(output) < params.min_new_tokens:
            logits[self.end] = -torch.inf
        return logits
