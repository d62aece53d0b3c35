"""Asks Ollama what a model's Modelfile adds to each request, since its OpenAI API cannot overrule that."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from crossvet.decoding.ledger import Ledger, Support, approximated
from crossvet.errors import InputError, log
from crossvet.plugin import Request, prefill_of

if TYPE_CHECKING:  # httpx is slow to import, and a ledger needs none of it
    from crossvet.engine.http import Server


def ollama_claims(
    server: "Server", model: str, requests: Sequence[Request], ledger: Ledger
) -> dict[str, Support]:
    _check_prefill(server, model, requests)
    parameters = str(server.try_fetch("/api/show", {"model": model}).get("parameters"))
    penalty = re.search(r"(?m)^repeat_penalty\s+([\d.]+)", parameters)
    if ledger.params.samples or (penalty and re.fullmatch(r"1\.?0*", penalty[1])):
        return {}  # the claims for sampling say as much already
    note = (
        f"Ollama adds a repeat_penalty of {penalty[1] if penalty else '1.1 by default'}, even to greedy "
        "decoding; `PARAMETER repeat_penalty 1` in a Modelfile turns it off"
    )
    if not ledger.params.greedy_keys:
        log.warning("%s.", note)
    return {key: approximated(note, **ledger.entries[key].sent) for key in ledger.params.greedy_keys}


def _check_prefill(server: "Server", model: str, requests: Sequence[Request]) -> None:
    """It is up to the model's template whether a last assistant message is left open."""
    prompt = next((each.prompt for each in requests if prefill_of(each.prompt)), "")
    if isinstance(prompt, str):
        return
    messages = [message.to_json() for message in prompt]
    body = {"model": model, "messages": messages, "max_tokens": 1, "_debug_render_only": True}
    rendered = (server.fetch("/chat/completions", body).get("_debug_info") or {}).get("rendered_template")
    if rendered and not rendered.rstrip().endswith(prompt[-1].content.strip()):
        raise InputError(
            f"Ollama's template for {model} closes a last assistant message, so it would not be continued. "
            "Take that message out of your template, or use --runtime llamacpp."
        )
