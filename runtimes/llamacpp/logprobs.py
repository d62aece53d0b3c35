"""Log-probabilities from a `llama-server`, one token to a request: for beams, and for multiple choice."""

import queue
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from crossvet.decoding.beams import Likeliest, Query, Tokens, shared_length
from crossvet.engine.http import RequestFailed, Server
from crossvet.engine.protocol import Tokenizer
from crossvet.plugin import Completion, Params, Request

from . import fields as llamacpp_fields

_CERTAIN = 1000.0


def forcing(token: int) -> dict[str, object]:
    """The fields of a request that writes this one token."""
    return llamacpp_fields.neutral(Params()) | {
        "top_k": 1,
        "repeat_last_n": 0,
        "n_predict": 1,
        "logit_bias": [[token, _CERTAIN]],
        "cache_prompt": True,
        "post_sampling_probs": False,
    }


class ServerSteps:
    def __init__(self, server: Server, slots: int, whole_token: int) -> None:
        """The server leaves the probabilities out if it writes part of a character, so it is made to write
        `whole_token`. Those that it reports are from before the bias.
        """
        self._server = server
        self._held: list[Tokens] = [()] * slots
        self._fields = forcing(whole_token)

    def __call__(self, queries: Sequence[Query], /) -> list[Likeliest]:
        slots = self._assign_slots([query.prompt + query.output for query in queries])
        with ThreadPoolExecutor(len(self._held)) as executor:
            return list(executor.map(self._ask, queries, slots))

    def _assign_slots(self, texts: Sequence[Tokens]) -> list[int]:
        """Each slot caches one text. Give every beam a slot that has as much of it as can be."""
        fits = sorted(
            (len(text) - shared_length(text, held), row, slot)
            for row, text in enumerate(texts)
            for slot, held in enumerate(self._held)
        )
        chosen: dict[int, int] = {}
        while len(chosen) < len(texts):  # more than once only if there are more beams than slots
            free = set(range(len(self._held)))
            for _, row, slot in fits:
                if row not in chosen and slot in free:
                    free.remove(slot)
                    chosen[row], self._held[slot] = slot, texts[row]
        return [chosen[row] for row in range(len(texts))]

    def _ask(self, query: Query, slot: int) -> Likeliest:
        body = self._fields | {"prompt": query.prompt + query.output, "n_probs": query.count, "id_slot": slot}
        return self._server.exchange(
            "/completion",
            body,
            lambda documents: Likeliest(
                {
                    each["id"]: each["logprob"]
                    for each in next(documents)["completion_probabilities"][0]["top_logprobs"]
                }
            ),
        )


class ServerScorer:
    def __init__(self, server: Server, slots: int, tokenizer: Tokenizer) -> None:
        self._server, self._tokenizer = server, tokenizer
        self._whole_token = tokenizer.encode("a")[-1]
        self._vocabulary_size = server.fetch("/v1/models")["data"][0]["meta"]["n_vocab"]
        self._free: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(slots):
            self._free.put(slot)

    def __call__(self, request: Request) -> Completion:
        """A question keeps one slot, whose cache then holds all but the last token of each request."""
        started, slot = time.monotonic(), self._free.get()
        try:
            scores = [
                sum(
                    self._logprob(each.context + each.tokens[:n], token, slot)
                    for n, token in enumerate(each.tokens)
                )
                for each in request.continuations
            ]
        except RequestFailed as error:
            return Completion(request, error=error.failure)
        finally:
            self._free.put(slot)
        return Completion(request, seconds=time.monotonic() - started, loglikelihoods=scores)

    def _logprob(self, before: Tokens, token: int, slot: int) -> float:
        def ask(forced: int, count: int) -> Any:
            body = forcing(forced) | {"prompt": before, "n_probs": count, "id_slot": slot}
            return self._server.exchange(
                "/completion", body, lambda documents: next(documents)["completion_probabilities"][0]
            )

        # The server fails if it is made to write part of a character, so such a token is looked up.
        is_whole = "\N{REPLACEMENT CHARACTER}" not in self._tokenizer.decode([token])
        if is_whole and (written := ask(token, 1))["id"] == token:
            return float(written["logprob"])
        every = ask(self._whole_token, self._vocabulary_size)["top_logprobs"]
        return float(next(each["logprob"] for each in every if each["id"] == token))
