"""What the keys mean, computed slowly and directly. It shares no code with any runtime."""

import re
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from crossvet.decoding.params import Params
from crossvet.files import StrPath
from crossvet.records.rows import Choice, Prompt

Scored = tuple[float, list[int]]


class Reference:
    def __init__(self, model: StrPath) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        self._has_encoder = transformers.AutoConfig.from_pretrained(model).is_encoder_decoder
        kind = transformers.AutoModelForSeq2SeqLM if self._has_encoder else transformers.AutoModelForCausalLM
        self._model = kind.from_pretrained(model, dtype=torch.float32, attn_implementation="eager")
        self.end: int = self._model.generation_config.eos_token_id
        pad = self._model.generation_config.pad_token_id
        self._pad: int = self.end if pad is None else pad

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
        found = self.scored_beams(prompt, params)
        return [tokens[:-1] if tokens[-1] == self.end else tokens for _, tokens in found]

    def scored_beams(self, prompt: Prompt, params: Params) -> list[Scored]:
        """Over the whole vocabulary, with no cache. Of the stops, it knows only texts."""
        ids, groups = self.encode(prompt), params.num_beam_groups
        width = params.num_beams // groups
        lives: list[list[Scored]] = [[(0.0, [])] for _ in range(groups)]
        kept: list[list[Scored]] = [[] for _ in range(groups)]
        for length in range(1, params.max_new_tokens + 1):
            chosen: list[int] = []
            scale = length**params.length_penalty
            for live, finished in zip(lives, kept, strict=True):
                if not live:
                    chosen += [self._pad] * width
                    continue
                ranked = self._ranked(ids, live, chosen, params)[: 2 * width]
                live[:] = [each for each in ranked if not self._ends(each[1], params)][:width]
                chosen += [tokens[-1] for _, tokens in live]
                ended = [each for each in ranked[:width] if self._ends(each[1], params)]
                for total, tokens in ended + (live if length == params.max_new_tokens else []):
                    coverage = self.coverage(ids, tokens) if params.coverage_penalty == "wu" else 0
                    finished.append((total / scale + params.beta * coverage, tokens))
                finished[:] = sorted(finished, reverse=True)[:width]
                hope = (live if live and groups == 1 else ranked)[0][0]
                if len(finished) == width and finished[-1][0] >= hope / scale:
                    live.clear()
        return sorted((each for finished in kept for each in finished), reverse=True)[
            : params.num_return_sequences
        ]

    def up_to_loop(self, text: str) -> str:
        """What `stop_on_repeat` keeps of a text without line breaks."""
        for end in range(64, len(text), 64):
            for size in range(1, end // 4 + 1):
                passage = text[end - size : end]
                words = set(re.findall("[A-Za-z]{2,}", passage * 3)[1:-1])
                length = max(4 * size, 300 if len(words) >= 3 else 2000)
                if text[:end].endswith((passage * (length // size + 1))[-length:]):
                    return text[:end]
        return text

    def coverage(self, prompt: list[int], output: list[int]) -> float:
        """From the maps of one pass over the whole text. Its last rows are those that chose the output."""
        result = self._run(prompt, output[:-1], output_attentions=True)
        heads = (result.cross_attentions if self._has_encoder else result.attentions)[-1][0]
        received = heads.mean(dim=0)[-len(output) :, : len(prompt)].sum(dim=0)
        # Outside a sliding window a token receives nothing, and infinite scores could not be ranked.
        return float(received.clamp(torch.finfo(torch.float32).tiny, 1).log().sum())

    def loglikelihood(self, choice: Choice) -> float:
        """One pass for each token."""
        text = choice.context.rstrip()
        rest = choice.context[len(text) :] + choice.continuation
        context = self.encode(text)
        if self._has_encoder:
            tokens = self.tokenizer.encode(rest, add_special_tokens=False)
        else:
            whole = self.encode(text + rest)
            context, tokens = whole[: len(context)], whole[len(context) :]
        return sum(
            float(self._run(context, tokens[:n]).logits[0, -1].log_softmax(dim=0)[token])
            for n, token in enumerate(tokens)
        )

    def logits_along(self, context: Sequence[int], tokens: Sequence[int]) -> torch.Tensor:
        """A row for each token, from a pass of its own over all that comes before it."""
        return torch.stack([self._run(context, list(tokens[:n])).logits[0, -1] for n in range(len(tokens))])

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

    def _ends(self, output: list[int], params: Params) -> bool:
        return output[-1] == self.end or any(stop in self.tokenizer.decode(output) for stop in params.stop)

    def _ranked(
        self, prompt: list[int], live: list[Scored], chosen: list[int], params: Params
    ) -> list[Scored]:
        candidates = []
        for total, output in live:
            scores = self._run(prompt, output).logits[0, -1].log_softmax(dim=0)
            for token in chosen:
                scores[token] -= params.diversity_penalty
            values = self._penalised(scores, prompt, output, params).tolist()
            candidates += [(total + value, [*output, token]) for token, value in enumerate(values)]
        return sorted(candidates, reverse=True)

    @torch.no_grad()
    def _run(self, prompt: Sequence[int], output: list[int], **options: bool) -> Any:
        if not self._has_encoder:
            return self._model(torch.tensor([[*prompt, *output]]), **options)
        written = torch.tensor([[self._model.generation_config.decoder_start_token_id, *output]])
        return self._model(torch.tensor([prompt]), decoder_input_ids=written, **options)

    def _logits(self, prompt: Sequence[int], output: list[int], params: Params) -> torch.Tensor:
        return self._penalised(self._run(prompt, output).logits[0, -1], prompt, output, params)

    def _penalised(
        self, logits: torch.Tensor, prompt: Sequence[int], output: list[int], params: Params
    ) -> torch.Tensor:
        tokens = output if self._has_encoder else [*prompt, *output]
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
