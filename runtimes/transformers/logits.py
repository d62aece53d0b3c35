"""transformers' own logits processors, applied so that no answer depends on its batch."""

from collections.abc import Callable, Collection, Sequence

import torch
import transformers

from crossvet.decoding.ledger import Ledger
from crossvet.plugin import Request

from .inputs import Layout


class Penalties:
    """Works row by row, because transformers would count a row's padding as repeated tokens."""

    def __init__(self, ledger: Ledger, end_ids: Collection[int]) -> None:
        sent, self._params = ledger.arguments, ledger.params
        self._end_ids = list(end_ids)
        self._shortest = sent.get("min_new_tokens", 0)
        penalty, ngram_size = sent.get("repetition_penalty", 1.0), sent.get("no_repeat_ngram_size", 0)
        self._repetition = transformers.RepetitionPenaltyLogitsProcessor(penalty) if penalty != 1 else None
        self._ngram_ban = transformers.NoRepeatNGramLogitsProcessor(ngram_size) if ngram_size else None
        self._counts_output = self._params.presence_penalty or self._params.frequency_penalty
        self.are_on = bool(self._repetition or self._ngram_ban or self._counts_output or self._shortest)

    def apply(self, tokens: torch.Tensor, written: int, scores: torch.Tensor) -> None:
        """To one row of scores, in place. The last `written` of the row's tokens are its output."""
        params = self._params
        if self._repetition:
            window = tokens[:, -params.repeat_last_n :] if params.repeat_last_n > 0 else tokens
            scores[:] = self._repetition(window, scores)
        if self._ngram_ban:
            scores[:] = self._ngram_ban(tokens, scores)
        if self._counts_output:
            counts = tokens[0, tokens.shape[1] - written :].bincount(minlength=scores.shape[1])
            scores -= params.presence_penalty * (counts > 0) + params.frequency_penalty * counts
        if written < self._shortest:
            scores[:, self._end_ids] = -torch.inf

    def processor(self, rows: Sequence[Request], layout: Layout) -> Callable[..., torch.Tensor]:
        """For `generate`."""

        def process(input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            for row, request in enumerate(rows if self.are_on else ()):
                tokens = input_ids[row : row + 1, layout.start(request.token_ids) :]
                self.apply(tokens, input_ids.shape[1] - layout.width, scores[row : row + 1])
            return scores

        return process


class SeededDraw:
    """Draws each row's token from that row's generator. transformers has one for the whole batch."""

    def __init__(self, ledger: Ledger, generators: Sequence[torch.Generator]) -> None:
        sent = ledger.arguments
        self._generators = generators
        self._top_k = sent.get("top_k", 0)
        self._warpers = [transformers.TemperatureLogitsWarper(sent.get("temperature", 1.0))]
        if sent.get("top_p", 1.0) < 1:
            self._warpers.append(transformers.TopPLogitsWarper(sent["top_p"]))
        if sent.get("min_p"):
            self._warpers.append(transformers.MinPLogitsWarper(sent["min_p"]))

    def __call__(self, input_ids: torch.Tensor | None, scores: torch.Tensor) -> torch.Tensor:
        # Taking the top k first spares top-p a sort of the whole vocabulary.
        kept, candidates = scores.topk(self._top_k) if 0 < self._top_k < scores.shape[1] else (scores, None)
        for warper in self._warpers:
            kept = warper(input_ids, kept)
        rows = zip(kept.softmax(dim=-1), self._generators, strict=True)
        drawn = torch.stack([torch.multinomial(row, 1, generator=generator) for row, generator in rows])
        tokens = drawn if candidates is None else candidates.gather(1, drawn)
        return torch.full_like(scores, -torch.inf).scatter_(1, tokens, 0.0)
