"""Log-likelihoods from a `llama-server`, which reports none for a prompt: one request for each token."""

import queue
import time
from typing import Any

from crossvet.decoding.beams import Tokens
from crossvet.engine.http import RequestFailed, Server
from crossvet.engine.protocol import Tokenizer
from crossvet.plugin import Completion, Request

from .beams import forcing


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
