"""Keeps a batch full: a prompt starts when an answer ends, and reads only what no other prompt has."""

import time
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from crossvet.decoding.beams import Tokens, shared_length
from crossvet.decoding.ledger import Ledger
from crossvet.plugin import Completion, Request

from .inputs import RESCALED_ROPE
from .kernels import attention_by, faster_products, slow_layers
from .logits import Penalties, SeededDraw
from .slots import ATTENTION, Arrival, Slots, Step

FAMILIES = (
    *("cohere", "gemma", "gpt2", "gpt_bigcode", "gpt_neox", "granite", "llama", "mistral", "mixtral", "olmo"),
    *("olmo2", "phi", "phi3", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "smollm3", "starcoder2"),
)
"""Their tokens meet in plain attention alone, and stand where `position_ids` says. Each has a test."""
_PROMPT_TOKENS = 1024  # no further prompt joins a pass that has this many, which bounds its memory


def can_stay_full(model: Any) -> bool:
    config = model.config
    return (
        config.model_type in FAMILIES
        and type(model).__module__.startswith("transformers.models.")
        and config._attn_implementation == "sdpa"
        and getattr(config, "is_causal", True)
        and not getattr(config, "use_bidirectional_attention", False)
        and not getattr(config, "sliding_window", None)
        and (getattr(config, "rope_parameters", None) or {}).get("rope_type") not in RESCALED_ROPE
        and {parameter.device for parameter in model.parameters()} == {model.device}
        and model.device.type != "meta"
    )


@dataclass
class _Answer:
    request: Request
    generator: torch.Generator
    tokens: list[int] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)

    @property
    def length(self) -> int:
        return len(self.request.token_ids) + len(self.tokens)


class FullBatch:
    """Answers `requests` in their order, with up to `size` in flight. Those fill the first slots."""

    def __init__(
        self, model: Any, requests: Sequence[Request], size: int, ledger: Ledger, end_ids: Collection[int]
    ) -> None:
        self._model, self._size, self._ledger = model, size, ledger
        self._slow_layers = slow_layers(model)
        self._penalties = Penalties(ledger, end_ids)
        self._waiting = deque(requests)
        self._live: list[_Answer] = []
        self._slots = Slots()
        self._prompts: list[Tokens] = []  # in each slot, where one stays after its answer has ended

    def __iter__(self) -> Iterator[Completion]:
        while self._live or self._waiting:
            for slot, token in reversed(list(enumerate(self._next_tokens()))):
                answer = self._live[slot]
                answer.tokens.append(token)
                if answer.request.watcher.token(token):
                    self._free(slot)
                    yield Completion(answer.request, [answer.tokens], time.monotonic() - answer.started)

    @torch.inference_mode()
    def _next_tokens(self) -> list[int]:
        model, device = self._model, self._model.device
        rows = min(self._size, len(self._live) + len(self._waiting))
        del self._prompts[rows:]
        ids, lengths = [each.tokens[-1] for each in self._live], [each.length for each in self._live]
        last_tokens, arrivals = list(range(len(ids))), []
        while len(self._live) < rows and len(ids) - len(lengths) < _PROMPT_TOKENS:
            request = self._waiting.popleft()
            arrivals.append(self._admit(request))
            ids += request.token_ids[arrivals[-1].known :]
            last_tokens.append(len(ids) - 1)
        step = Step(self._slots, rows, lengths, arrivals, device)
        with attention_by([model], ATTENTION), faster_products(self._slow_layers):
            output = model(
                input_ids=torch.tensor([ids], device=device),
                position_ids=step.positions[None],
                logits_to_keep=torch.tensor(last_tokens, device=device),
                use_cache=False,
                return_dict=True,
                step=step,
            )
        return self._choose(output.logits[0].float())

    def _admit(self, request: Request) -> Arrival:
        prompt, slot = request.token_ids, len(self._live)
        shares = [shared_length(prompt, held) for held in self._prompts] or [0]
        # Its last token is read in any case, for the logits that follow it.
        arrival = Arrival(slot, len(prompt), shares.index(max(shares)), min(max(shares), len(prompt) - 1))
        self._prompts[slot : slot + 1] = [prompt]
        self._live.append(_Answer(request, torch.Generator(self._model.device).manual_seed(request.seed)))
        return arrival

    @torch.inference_mode()
    def _free(self, slot: int) -> None:
        last = self._live.pop()
        if slot < len(self._live):
            self._slots.move(len(self._live), slot)
            self._live[slot], self._prompts[slot] = last, last.request.token_ids

    def _choose(self, scores: torch.Tensor) -> list[int]:
        for row, answer in enumerate(self._live if self._penalties.are_on else ()):
            text = torch.tensor([[*answer.request.token_ids, *answer.tokens]], device=scores.device)
            self._penalties.apply(text, len(answer.tokens), scores[row : row + 1])
        if self._ledger.params.samples:
            scores = SeededDraw(self._ledger, [each.generator for each in self._live])(None, scores)
        return scores.max(dim=-1).indices.tolist()
