"""When a server refuses a request: which field it means, the way round, and when to stop asking."""

import json
import re
import threading
from collections.abc import Mapping
from typing import Any

from crossvet.decoding.ledger import Ledger
from crossvet.engine.server_errors import Complaint, RefusedRepeatedly, RequestFailed
from crossvet.errors import CrossvetError
from crossvet.plugin import Failure

LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")

# A server that has answered once takes the settings, so it needs more refusals to show that it has changed.
_IN_A_ROW_AT_FIRST, _IN_A_ROW_LATER = 4, 20
_NOT_SETTINGS = ("model", "messages", "prompt", "n")
_ABOUT_THE_PROMPT = re.compile(
    r"(?i)context|too long|(prompt|input)\b.*\b(length|tokens)"
    r"|filter|moderation|flagged|guardrail|blocked|policy"
)
_UNKNOWN_FIELD = re.compile(r"(?i)unsupported|not supported|unknown|unrecogni[sz]ed|not permitted|extra")


class Refusals:
    """Of one interview."""

    def __init__(self, ledger: Ledger, own_fields: Mapping[str, Any]) -> None:
        """`own_fields` is the `body` of `--info`."""
        self._ledger = ledger
        self._own_fields = own_fields
        self._lock = threading.Lock()
        self._last, self._count, self._most = "", 0, _IN_A_ROW_AT_FIRST

    def answered(self) -> None:
        with self._lock:
            self._count, self._most = 0, _IN_A_ROW_LATER

    def explained(self, error: RequestFailed, body: Mapping[str, Any]) -> Failure:
        """The error for this request's row. Raises once the same one has come too often."""
        complaint = error.complaint
        if complaint is None or (error.failure.retryable and not error.is_rate_limit):
            return error.failure
        if error.is_rate_limit:
            advice, kind = (
                "The rate limit did not lift. Check the quota, or lower --batch-size.",
                "rate limit",
            )
        elif _ABOUT_THE_PROMPT.search(complaint.message) and not _UNKNOWN_FIELD.search(complaint.message):
            return error.failure
        else:
            advice, kind = self._way_round(_fields_meant(complaint, body), complaint), complaint.message
        message = f"{error} {advice}".strip()
        with self._lock:
            self._last, self._count = kind, self._count + 1 if kind == self._last else 1
            if self._count >= self._most:
                raise (CrossvetError if error.is_rate_limit else RefusedRepeatedly)(
                    f"The server refused {self._most} requests in a row. {message}"
                )
        return Failure(message=message, retryable=error.failure.retryable)

    def _way_round(self, fields: list[str], complaint: Complaint) -> str:
        if not fields:
            return ""
        steps, unsent = [], dict[str, None]()
        for field in fields:
            keys = [key for key, entry in self._ledger.entries.items() if field in entry.sent]
            if field in LIMIT_FIELDS:
                steps.append(_for_the_limit(field, complaint))
            elif field in self._own_fields:
                steps.append(f"take {field} out of the body in --info")
            elif field == "stream":
                steps.append("leave out --stream and the params' stops")
            elif field == "temperature" and not self._ledger.params.samples:
                steps.append("let the model sample, as a reasoning model must, with --set do_sample=true")
                steps += [f"add --drop {key}" for key in keys if key != "do_sample"]
            elif keys:
                steps.append(f"add --drop {keys[0]}")
            else:
                unsent[field] = None
        if unsent:
            body = json.dumps(
                {"body": {key: None for key, value in self._own_fields.items() if value is None} | unsent}
            )
            steps.append(f"add --info '{body}', or name the server's dialect there")
        return f"It refuses {' and '.join(fields)}: {'; '.join(steps)}."


def _fields_meant(complaint: Complaint, body: Mapping[str, Any]) -> list[str]:
    settings = [field for field in body if field not in _NOT_SETTINGS]
    if "requested parameters" in complaint.message:  # OpenRouter does not say which
        return [
            field
            for field in settings
            if field not in (*LIMIT_FIELDS, "provider", "plugins", "stream", "stream_options")
        ]
    if named := [field for field in settings if field in complaint.fields]:
        return named
    # pydantic's errors go on to quote the whole request.
    message = re.split(r"""['"]input['"]: \{|input_value=\{""", complaint.message)[0]
    named = [field for field in settings if re.search(rf"\b{re.escape(field)}\b", message)]
    return ["top_p"] if set(named) == {"temperature", "top_p"} else named  # one of the two is enough


def _for_the_limit(field: str, complaint: Complaint) -> str:
    other = next(name for name in LIMIT_FIELDS if name != field)
    if other in complaint.message or _UNKNOWN_FIELD.search(complaint.message):
        return f"""add --info '{{"limit_field": "{other}"}}'"""
    return "lower max_new_tokens"
