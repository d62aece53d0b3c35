"""Talks to a server: retries, the errors that end a run, and keeping the key out of every message."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
import stamina

from crossvet.engine.pacing import LONGEST_WAIT, Deadlines, RateLimit
from crossvet.engine.server_errors import Complaint, RequestFailed
from crossvet.errors import CrossvetError, InputError, first_line, log
from crossvet.files import limits
from crossvet.files.secrets import public_address

__all__ = ["RequestFailed", "Server", "parse_address"]

Result = TypeVar("Result")

_ATTEMPTS = 5
_CONNECT_SECONDS = 10
_NOTED_WAIT = 5.0
_FATAL = {
    401: "Check the key in {key_variable}.",
    402: "Add credit to the account of the key in {key_variable}.",
    403: "Check that the key in {key_variable} may use this model.",
    404: "Check --base-url and the model's name.",
}
# OpenRouter sends 403 for one prompt that was flagged, and 404 if no provider takes the request's fields.
_ABOUT_THIS_REQUEST = re.compile(r"(?i)moderation|flagged|guardrail|request blocked|requested parameters")


def parse_address(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        if (url := httpx.URL(text)).scheme in ("http", "https") and url.host:
            return url
    raise InputError("--base-url is not an address. Write it like http://127.0.0.1:8080/v1.")


class Server:
    def __init__(
        self, url: httpx.URL, key: str, key_variable: str, headers: Mapping[str, str], timeout: float
    ) -> None:
        self.address = public_address(str(url)).rstrip("/")
        self._key_variable = key_variable
        self._timeout = timeout
        secrets = (key, url.password, *url.params.values(), *headers.values())
        words = {word for secret in secrets for word in (secret, *secret.split()[1:]) if len(word) >= 4}
        self._secrets = sorted(words, key=len, reverse=True)
        headers = {**({"Authorization": f"Bearer {key}"} if key else {}), **headers}
        if not all(
            f"{name}{value}".isascii() and f"{name}{value}".isprintable() for name, value in headers.items()
        ):
            raise InputError(
                f"{key_variable} or a header holds a character that HTTP cannot send. Retype it."
            )
        self._client = httpx.Client(
            base_url=url.copy_with(query=None),
            params=url.params,
            headers=headers,
            timeout=httpx.Timeout(timeout, connect=_CONNECT_SECONDS),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
            trust_env=url.host not in ("127.0.0.1", "::1", "localhost"),  # no proxy for this machine
        )
        self._rate_limit = RateLimit()
        self._deadlines = Deadlines()

    def close(self) -> None:
        self._deadlines.close()
        self._client.close()

    def fetch(self, path: str, body: object = None) -> Any:
        """One JSON document, for a request without which the run cannot go on."""
        try:
            return self.exchange(path, body, next)
        except RequestFailed as error:
            raise CrossvetError(f"{error} Check --base-url and the server's log.") from None

    def try_fetch(self, path: str, body: object = None) -> dict[str, Any]:
        """A document beside `/v1` that the run can do without, since a proxy may not pass it on."""
        base = self._client.base_url
        url = base.copy_with(path=base.path.rstrip("/").removesuffix("/v1") + path)
        with suppress(CrossvetError, RequestFailed):
            return self._once(str(url), body, lambda documents: dict(next(documents)), _CONNECT_SECONDS)
        return {}

    def exchange(self, path: str, body: object, read: Callable[[Iterator[Any]], Result]) -> Result:
        """`read` gets the reply's JSON, or the events of its stream. A retry calls it anew."""
        try:
            for attempt in stamina.retry_context(
                _backoff, _ATTEMPTS, timeout=None, wait_initial=0.25, wait_jitter=0.25
            ):
                with attempt:
                    return self._within_the_rate_limit(path, body, read)
        except RequestFailed as error:
            if error.unreachable:
                raise CrossvetError(f"{error} Check --base-url, and that the server is running.") from None
            raise
        raise AssertionError("stamina raises the last error")

    def _within_the_rate_limit(
        self, path: str, body: object, read: Callable[[Iterator[Any]], Result]
    ) -> Result:
        while True:
            ticket = self._rate_limit.wait_turn()
            try:
                result = self._once(path, body, read, self._timeout)
            except RequestFailed as error:
                if not (error.is_rate_limit and self._rate_limit.pause(ticket, error.wait, str(error))):
                    raise
            else:
                self._rate_limit.lifted()
                return result

    def _once(
        self, path: str, body: object, read: Callable[[Iterator[Any]], Result], timeout: float
    ) -> Result:
        deadline = time.monotonic() + timeout
        method, waits = "GET" if body is None else "POST", httpx.Timeout(timeout, connect=_CONNECT_SECONDS)
        # A library's own error may quote the key, so none is chained to the ones raised here.
        try:
            with self._client.stream(method, path, json=body, timeout=waits) as response:
                connection = response.extensions["network_stream"].get_extra_info("socket")
                with self._deadlines.cutting(connection, deadline):
                    if not response.is_success:
                        raise self._refusal(response, path)
                    return read(self._documents(response, path))
        except httpx.RequestError as error:
            unreachable = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            problem = f"failed: {first_line(error)}"
        except (ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError) as error:
            unreachable = False
            problem = f"sent a reply that crossvet cannot read ({type(error).__name__}: {error})"
        if time.monotonic() >= deadline and not unreachable:
            problem = f'timed out after {timeout:g} s. Raise "timeout" in --info, or lower --batch-size'
        raise RequestFailed(self._message(path, problem), True, unreachable=unreachable)

    def _documents(self, response: httpx.Response, path: str) -> Iterator[Any]:
        is_stream = "text/event-stream" in response.headers.get("content-type", "")
        for text, is_error in _events(response) if is_stream else [(_whole(response), False)]:
            document = None if is_error else json.loads(text)
            if complaint := Complaint.read(text) if is_error else Complaint.within(document):
                raise self._failure(path, "failed", complaint, None)
            yield document

    def _refusal(self, response: httpx.Response, path: str) -> Exception:
        body, status = _whole(response), response.status_code
        if b'"insufficient_quota"' in body:  # OpenAI's 429 that no wait will mend
            status = 402
        complaint = replace(Complaint.read(body), status=404 if response.is_redirect else status)
        what = f"answered {response.status_code} {response.reason_phrase}"
        return self._failure(path, what, complaint, _retry_after(response))

    def _failure(self, path: str, what: str, complaint: Complaint, wait: float | None) -> Exception:
        status, message = complaint.status, self._message(path, f"{what}: {complaint.message}")
        if status in _FATAL and not _ABOUT_THIS_REQUEST.search(complaint.message):
            return CrossvetError(f"{message} {_FATAL[status].format(key_variable=self._key_variable)}")
        retryable = status is None or status in (408, 429) or status >= 500
        return RequestFailed(message, retryable, wait, complaint=complaint)

    def _message(self, path: str, problem: str) -> str:
        for secret in self._secrets:
            problem = problem.replace(secret, "[secret]")
        return f"{self.address}{path} {' '.join(problem.split())[:400].rstrip('.: ')}."


def _whole(response: httpx.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        _check_length(body)
    return bytes(body)


def _events(response: httpx.Response) -> Iterator[tuple[bytes, bool]]:
    """The data of each event, and whether the stream marks it as an error."""
    # httpx's own iter_lines would also split at U+2028, which a model may write.
    unfinished, is_error = b"", False
    for chunk in response.iter_bytes():
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        _check_length(unfinished)
        for line in lines:
            name, _, value = (part.strip() for part in line.partition(b":"))
            if name == b"event":
                is_error = value == b"error"
            elif name in (b"data", b"error") and value not in (b"", b"[DONE]"):
                yield value, is_error or name == b"error"


def _check_length(text: bytes | bytearray) -> None:
    if len(text) > limits.LINE:
        raise RequestFailed(f"The server's reply has over {limits.LINE:,} bytes. Check its log.", False)


def _retry_after(response: httpx.Response) -> float | None:
    value = response.headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def _backoff(error: BaseException) -> bool | float:
    if not isinstance(error, RequestFailed) or not error.failure.retryable or error.is_rate_limit:
        return False
    if not error.wait or error.wait > LONGEST_WAIT:
        return not error.wait
    if error.wait >= _NOTED_WAIT:
        log.info("Waiting %.3g s, as the server asks. %s", error.wait, error)
    return error.wait
