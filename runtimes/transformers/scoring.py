"""Log-likelihoods from a transformers model, with shared tokens read once and logits only where scored."""

import inspect
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import torch

from crossvet.decoding.rounding import slack
from crossvet.engine.continuations import Tree, merged
from crossvet.engine.protocol import Continuation

from .inputs import EncoderDecoderLayout

# One pass on a CPU holds 32 MiB of logits or, for a larger model, one for every 16 weights.
_LOGITS, _WEIGHTS_TO_A_LOGIT = 2**23, 16
_SPANS = ("max_position_embeddings", "sliding_window", "window_size", "attention_chunk_size")

Question = Sequence[Continuation]
_Reads = list[list[tuple[int, int, int]]]
"""For each choice and each of its tokens: the row and column that predict it, and the token."""


class Scorer:
    def __init__(self, model: Any) -> None:
        self._model = model
        config = model.config.get_text_config()
        self._most_scored = max(_LOGITS, model.num_parameters() // _WEIGHTS_TO_A_LOGIT) // config.vocab_size
        spans = (getattr(config, name, None) for name in _SPANS)
        # A mask of ours replaces the model's own, which may hide tokens that are further back than this.
        self._span = min((span for span in spans if isinstance(span, int) and span > 0), default=2048)

    @torch.inference_mode()
    def __call__(self, questions: Sequence[Question]) -> Iterator[list[float]]:
        for part in self._parts(questions):
            scores = iter(self._score(part))
            yield from ([next(scores) for _ in question] for question in part)

    def _parts(self, questions: Sequence[Question]) -> Iterator[list[Question]]:
        part: list[Question] = []
        count = 0
        for question in questions:
            scored = sum(len(each.tokens) for each in question)
            if part and count + scored > self._most_scored and self._model.device.type == "cpu":
                yield part
                part, count = [], 0
            part.append(question)
            count += scored
        yield part

    def _score(self, questions: Sequence[Question]) -> list[float]:
        choices = [each for question in questions for each in question]
        if not any(each.tokens for each in choices):
            return [0.0] * len(choices)
        if self._model.config.is_encoder_decoder:
            return self._sums(*self._through_an_encoder(choices))
        fit = all(len(merged(question).tokens) <= self._span for question in questions)
        if fit and self._reads_trees:
            return self._sums(*self._laid_out(questions, as_trees=True))
        return self._sums(*self._laid_out([[each] for each in choices], as_trees=False))

    @cached_property
    def _reads_trees(self) -> bool:
        """A model that ignores masks or positions, as those with ALiBi or a state do, gets plain rows."""
        if "position_ids" not in inspect.signature(self._model.forward).parameters:
            return False
        tails = (tuple(range(9, 21)), (7, 5, 8, 6))
        question = [Continuation((3, 4, 3, 6), tail) for tail in tails]
        plain = self._sums(*self._laid_out([[each] for each in question], as_trees=False))
        try:
            together = self._sums(*self._laid_out([question], as_trees=True))
        except Exception:  # models refuse such a mask with errors of every type
            return False
        allowed = slack(str(self._model.dtype).removeprefix("torch.")) / 10
        return all(abs(a - b) <= allowed for a, b in zip(plain, together, strict=True))

    def _laid_out(self, rows: Sequence[Question], as_trees: bool) -> tuple[dict[str, Any], _Reads]:
        """Padded on the right, where no token that counts can see it."""
        trees = list(map(merged, rows))
        width = max(len(tree.tokens) for tree in trees)
        inputs = {
            "input_ids": torch.tensor([tree.tokens + (0,) * (width - len(tree.tokens)) for tree in trees])
        }
        if as_trees:
            inputs |= _masks_and_positions(trees, width, self._model.dtype)
        else:
            inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        reads = [
            [(row, path[len(each.context) - 1 + n], token) for n, token in enumerate(each.tokens)]
            for row, (question, tree) in enumerate(zip(rows, trees, strict=True))
            for each, path in zip(question, tree.paths, strict=True)
        ]
        return {name: tensor.to(self._model.device) for name, tensor in inputs.items()}, reads

    def _through_an_encoder(self, choices: Sequence[Continuation]) -> tuple[dict[str, Any], _Reads]:
        contexts, width = [each.context for each in choices], max(len(each.tokens) for each in choices)
        outputs = [(each.tokens + (0,) * width)[: width - 1] for each in choices]
        reads = [[(row, *read) for read in enumerate(each.tokens)] for row, each in enumerate(choices)]
        return EncoderDecoderLayout(self._model, contexts).inputs(contexts, outputs), reads

    def _sums(self, inputs: dict[str, Any], reads: _Reads) -> list[float]:
        places: dict[tuple[int, int], int] = {}
        picks = [
            (places.setdefault((row, column), len(places)), token)
            for choice in reads
            for row, column, token in choice
        ]
        logits = self._logits_at(inputs, *map(list, zip(*places, strict=True))).float()
        at, tokens = map(list, zip(*picks, strict=True))
        # In place, since log_softmax would double the largest tensor of the run.
        picked = logits.sub_(logits.amax(-1, keepdim=True))[at, tokens]
        values = iter((picked - logits.exp_().sum(-1).log()[at]).tolist())
        return [sum(next(values) for _ in choice) for choice in reads]

    def _logits_at(self, inputs: dict[str, Any], rows: list[int], columns: list[int]) -> torch.Tensor:
        """`logits_to_keep` takes the same columns of every row, so pick the states on their way to the head.

        The model's own forward still runs, since some scale or cap their logits after the head.
        """
        picked = []

        def pick(_: object, arguments: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
            picked.append(True)
            return (arguments[0][rows, columns][None], *arguments[1:])

        with (self._model.get_output_embeddings() or torch.nn.Identity()).register_forward_pre_hook(pick):
            logits: torch.Tensor = self._model(**inputs, use_cache=False).logits
        return logits[0] if picked else logits[rows, columns]


def _masks_and_positions(trees: Sequence[Tree], width: int, dtype: torch.dtype) -> dict[str, torch.Tensor]:
    """Each token sees its own text's earlier tokens alone, and stands where it would in that text."""
    sees = torch.eye(width, dtype=torch.bool).repeat(len(trees), 1, 1)
    positions = torch.zeros(len(trees), width, dtype=torch.long)
    earlier = torch.ones(width, width, dtype=torch.bool).tril()
    for row, tree in enumerate(trees):
        for path in map(torch.tensor, filter(None, tree.paths)):
            sees[row, path[:, None], path] = earlier[: len(path), : len(path)]
            positions[row, path] = torch.arange(len(path))
    mask = torch.zeros(sees.shape, dtype=dtype).masked_fill(~sees, torch.finfo(dtype).min)
    return {"attention_mask": mask[:, None], "position_ids": positions}
