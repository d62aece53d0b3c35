"""Next-token log-probabilities from a `llama-server`, for crossvet's beam search."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from crossvet.decoding.beams import Likeliest, Query, Tokens, shared_length
from crossvet.engine.http import Server
from crossvet.plugin import Params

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
        slots = self._seat([query.prompt + query.output for query in queries])
        with ThreadPoolExecutor(len(self._held)) as executor:
            return list(executor.map(self._ask, queries, slots))

    def _seat(self, texts: Sequence[Tokens]) -> list[int]:
        """Each slot caches one text. Give every beam a slot that has as much of it as can be."""
        fits = sorted(
            (len(text) - shared_length(text, held), row, slot)
            for row, text in enumerate(texts)
            for slot, held in enumerate(self._held)
        )
        seats: dict[int, int] = {}
        while len(seats) < len(texts):  # more than once only if there are more beams than slots
            free = set(range(len(self._held)))
            for _, row, slot in fits:
                if row not in seats and slot in free:
                    free.remove(slot)
                    seats[row], self._held[slot] = slot, texts[row]
        return [seats[row] for row in range(len(texts))]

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
