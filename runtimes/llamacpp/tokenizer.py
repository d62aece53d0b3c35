"""The tokenizer inside a GGUF, reached through its server."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

from crossvet.engine.http import Server
from crossvet.engine.tokenizer import with_one_start
from crossvet.errors import InputError
from crossvet.plugin import Message, prefill_of


def end_ids_of(server: Server) -> tuple[int, ...]:
    """The server does not list them, but shows them as the tokens that `ignore_eos` bans."""
    reply = server.fetch("/completion", {"prompt": [0], "n_predict": 1, "ignore_eos": True})
    return tuple(entry["token"] for entry in reply["generation_settings"]["logit_bias"])


class ServerTokenizer:
    def __init__(self, server: Server, bos_text: str) -> None:
        self._server = server
        self.end_ids: Collection[int] = end_ids_of(server)
        with_specials = self._tokenize("a", add_special=True)
        self._start = with_specials[: with_specials.index(self._tokenize("a")[0])]
        self._bos = next(iter(self._tokenize(bos_text)), None)
        # Stops are matched token by token, which would otherwise take a request for each.
        self._decode = lru_cache(1 << 16)(
            lambda ids: str(server.fetch("/detokenize", {"tokens": ids})["content"])
        )

    def render_chat(self, messages: Sequence[Message], variables: Mapping[str, Any]) -> str:
        body = {"messages": [message.to_json() for message in messages], "chat_template_kwargs": variables}
        text = str(self._server.fetch("/apply-template", body)["prompt"])
        if not text.rstrip().endswith((prefill_of(messages) or "").strip()):
            raise InputError(
                "llama-server did not continue the template's last assistant message. "
                "Start it without --no-prefill-assistant, or name the model's own template with --tokenizer."
            )
        return text

    def encode(self, text: str) -> list[int]:
        return with_one_start(self._tokenize(text), self._start, self._bos)

    def decode(self, token_ids: Sequence[int]) -> str:
        return self._decode(tuple(token_ids))

    def _tokenize(self, text: str, add_special: bool = False) -> list[int]:
        return list(self._server.fetch("/tokenize", {"content": text, "add_special": add_special})["tokens"])
