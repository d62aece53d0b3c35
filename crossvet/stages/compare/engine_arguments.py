"""Reads the engine's own arguments, which can-ai-code stored as a row's `params`, under the shared keys."""

import ast
import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from crossvet.decoding.params import FIRST_NAMES

_SHARED_NAMES = {
    **FIRST_NAMES,
    **dict.fromkeys(("max_length", "n_predict", "max_gen_len", "maxTokens"), "max_new_tokens"),
    **dict.fromkeys(("min_length", "min_tokens"), "min_new_tokens"),
    **dict.fromkeys(("sampling_temperature", "temp"), "temperature"),
    **dict.fromkeys(("sampling_topk", "topKReturn"), "top_k"),
    **dict.fromkeys(("sampling_topp", "topP"), "top_p"),
    **dict.fromkeys(
        ("repeat_penalty", "token_repetition_penalty", "token_repetition_penalty_max"), "repetition_penalty"
    ),
    "n": "num_return_sequences",
    "mirostat_lr": "mirostat-lr",
    "mirostat_ent": "mirostat-ent",
}
_VALUE = r"""\[[^\[\]]*\]|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\s,(){}]+"""
# As in a dict's repr, JSON, a dataclass's repr or a command line.
_ARGUMENT = re.compile(rf"""(?<![\w-])(?:(\w+)["']?(?::\s|:(?=\d)|=)\s*|--([\w-]+)[ =](?!--))({_VALUE})""")
_LONGEST = 10_000


def shared_keys(params: object) -> dict[str, Any]:
    """A text with no arguments in it stays whole, under `params`."""
    if isinstance(params, str):
        params = _arguments(params) or ({"params": params} if params else {})
    if not isinstance(params, dict):
        return {}
    keys = {
        str(_SHARED_NAMES.get(name, name)): value
        for name, value in params.items()
        if not name.startswith("$")
    }
    if keys.get("best_of") == 1:
        del keys["best_of"]
    return keys


@lru_cache(maxsize=64)
def _arguments(text: str) -> dict[str, Any]:
    found = _ARGUMENT.findall(text) if len(text) <= _LONGEST else []
    return {name or flag.replace("-", "_"): _literal(value) for name, flag, value in found}


def _literal(text: str) -> object:
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError):
            return json.loads(json.dumps(parse(text), allow_nan=False))
    return text
