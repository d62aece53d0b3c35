"""Keeps keys and passwords out of everything that crossvet writes."""

import re
from functools import lru_cache
from typing import Any

_NAME = (
    r"(?:[\w-]*api[_-]?key|[\w-]*secret(?:[_-]?key)?|(?:(?:hf|access|auth|use_auth|api|bearer)[_-]?)?token"
    r"|password|authorization)"
)
_SECRET_NAME = re.compile(_NAME, re.IGNORECASE)
_SECRET_IN_TEXT = re.compile(
    rf"""(?<![\w-])["']?{_NAME}["']?\s*[:=]\s*(?:"[^"]*"|'[^']*'|[^\s,)}}]+),?\s*""", re.IGNORECASE
)
# A check's expected value may well hold a key called "password".
_DATA_FIELDS = ("checks", "prompt")
_CONTAINERS = (dict, list)


def public_address(url: str) -> str:
    """The address without a password or a query."""
    return re.sub(r"(?<=//)[^/]*@|[?#].*", "", url)


def without_secrets(fields: dict[str, Any]) -> dict[str, Any]:
    cleaned = fields.copy()
    for key, value in fields.items():
        if (isinstance(value, _CONTAINERS) or key == "params") and key not in _DATA_FIELDS:
            cleaned[key] = _clean(value)
    for key in _secret_names(tuple(fields)):
        del cleaned[key]
    return cleaned


@lru_cache(maxsize=256)  # the rows of a file have the same keys
def _secret_names(keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter(_SECRET_NAME.fullmatch, keys))


def _clean(value: Any) -> Any:
    if isinstance(value, dict):
        return without_secrets(value)
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return list(map(_clean, value))
    # can-ai-code stored an engine's arguments as their repr().
    return _SECRET_IN_TEXT.sub("", value) if isinstance(value, str) else value
