"""Log-probabilities from a `llama-server`, one token to a request: for beams, and for given texts."""

import queue
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from crossvet.decoding.beams import Likeliest, Query, Tokens, shared_length
from crossvet.engine.http import RequestFailed, Server
from crossvet.engine.protocol import Tokenizer
from crossvet.plugin import Completion, Continuation, Params, Prediction, Request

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
    """The server gives nothing for a prompt's tokens, so it is made to write each one."""

    def __init__(self, server: Server, slots: int, tokenizer: Tokenizer, vocabulary_size: int) -> None:
        self._server, self._tokenizer, self._vocabulary_size = server, tokenizer, vocabulary_size
        self._whole_token = tokenizer.encode("a")[-1]
        self._free: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(slots):
            self._free.put(slot)

    def score(self, request: Request) -> Completion:
        started = time.monotonic()
        try:
            with self._slot() as slot:
                scores = [
                    sum(row[token] for row, token in zip(self._rows(each, 1, slot), each.tokens, strict=True))
                    for each in request.continuations
                ]
        except RequestFailed as error:
            return Completion(request, error=error.failure)
        return Completion(request, seconds=time.monotonic() - started, loglikelihoods=scores)

    def predict(self, text: Continuation, count: int) -> Prediction:
        with self._slot() as slot:
            return Prediction(logprobs=self._rows(text, count, slot), is_decoded=True)

    @contextmanager
    def _slot(self) -> Iterator[int]:
        """A text keeps one slot, whose cache then holds all but the last token of each request."""
        slot = self._free.get()
        try:
            yield slot
        finally:
            self._free.put(slot)

    def _rows(self, text: Continuation, count: int, slot: int) -> list[dict[int, float]]:
        return [
            self._logprobs(text.context + text.tokens[:n], token, count, slot)
            for n, token in enumerate(text.tokens)
        ]

    def _logprobs(self, before: Tokens, token: int, count: int, slot: int) -> dict[int, float]:
        """Of this token and the `count` likeliest."""

        def ask(forced: int, count: int) -> dict[int, float]:
            most = min(count, self._vocabulary_size)
            body = forcing(forced) | {"prompt": before, "n_probs": most, "id_slot": slot}
            written = self._server.exchange(
                "/completion", body, lambda documents: next(documents)["completion_probabilities"][0]
            )
            return {each["id"]: each["logprob"] for each in (*written["top_logprobs"], written)}

        # The server fails if it is made to write part of a character, so such a token is looked up.
        is_whole = "\N{REPLACEMENT CHARACTER}" not in self._tokenizer.decode([token])
        found = ask(token if is_whole else self._whole_token, count)
        if token not in found:
            found[token] = ask(self._whole_token, self._vocabulary_size)[token]
        return found
