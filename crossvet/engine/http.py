"""Talks to a server: retries, the errors that end a run, and keeping the key out of every message."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
import stamina

from crossvet.errors import CrossvetError, InputError, first_line
from crossvet.records.rows import Failure
from crossvet.records.secrets import public_address

Result = TypeVar("Result")

_ATTEMPTS = 5
_LONGEST_WAIT = 300.0
_CONNECT_SECONDS = 10
_FATAL = {
    401: "Check the key in {key_variable}.",
    402: "Add credit to the account of the key in {key_variable}.",
    403: "Check that the key in {key_variable} may use this model.",
    404: "Check --base-url and the model's name.",
}


class RequestFailed(Exception):
    """One request failed. Others may not."""

    def __init__(
        self, message: str, retryable: bool, wait: float | None = None, unreachable: bool = False
    ) -> None:
        super().__init__(message)
        self.failure = Failure(message=message, retryable=retryable)
        self.wait = wait
        self.unreachable = unreachable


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

    def close(self) -> None:
        self._client.close()

    def fetch(self, path: str, body: object = None) -> Any:
        """One JSON document, for a request without which the run cannot go on."""
        try:
            return self.exchange(path, body, next)
        except RequestFailed as error:
            raise CrossvetError(f"{error} Check --base-url and the server's log.") from None

    def glance(self, path: str) -> dict[str, Any]:
        """A document beside `/v1` that the run can do without, since a proxy may not pass it on."""
        base = self._client.base_url
        url = base.copy_with(path=base.path.rstrip("/").removesuffix("/v1") + path)
        with suppress(httpx.HTTPError, ValueError, TypeError):
            return dict(self._client.get(url, timeout=_CONNECT_SECONDS).raise_for_status().json())
        return {}

    def exchange(self, path: str, body: object, read: Callable[[Iterator[Any]], Result]) -> Result:
        """`read` gets the reply's JSON, or the events of its stream. A retry calls it anew."""
        try:
            for attempt in stamina.retry_context(
                _backoff, _ATTEMPTS, timeout=None, wait_initial=0.25, wait_jitter=0.25
            ):
                with attempt:
                    return self._once(path, body, read)
        except RequestFailed as error:
            if error.unreachable:
                raise CrossvetError(f"{error} Check --base-url, and that the server is running.") from None
            raise
        raise AssertionError("stamina raises the last error")

    def _once(self, path: str, body: object, read: Callable[[Iterator[Any]], Result]) -> Result:
        # A library's own error may quote the key, so none is chained to the ones raised here.
        try:
            with self._client.stream("GET" if body is None else "POST", path, json=body) as response:
                if not response.is_success:
                    raise self._refusal(response, path)
                return read(self._documents(response, path))
        except httpx.RequestError as error:
            unreachable = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            message = self._message(path, f"failed: {first_line(error)}")
            raise RequestFailed(message, True, unreachable=unreachable) from None
        except (ValueError, LookupError, TypeError, AttributeError, StopIteration) as error:
            problem = f"sent a reply that crossvet cannot read ({type(error).__name__}: {error})"
            raise RequestFailed(self._message(path, problem), True) from None

    def _documents(self, response: httpx.Response, path: str) -> Iterator[Any]:
        is_stream = "text/event-stream" in response.headers.get("content-type", "")
        for text in _events(response) if is_stream else [response.read()]:
            document = json.loads(text)
            if document.get("error"):
                raise RequestFailed(self._message(path, f"failed: {_complaint(text)}"), True)
            yield document

    def _refusal(self, response: httpx.Response, path: str) -> Exception:
        status = response.status_code
        message = self._message(
            path, f"answered {status} {response.reason_phrase}: {_complaint(response.read())}"
        )
        if b'"insufficient_quota"' in response.content:  # OpenAI's 429 that no wait will mend
            status = 402
        if status == 400 and b'"unsupported_' in response.content:
            message += " Take that key out of the params; a reasoning model needs --set do_sample=true."
        if status in _FATAL or response.is_redirect:
            return CrossvetError(
                f"{message} {_FATAL.get(status, _FATAL[404]).format(key_variable=self._key_variable)}"
            )
        return RequestFailed(message, status in (408, 429) or status >= 500, _retry_after(response))

    def _message(self, path: str, problem: str) -> str:
        for secret in self._secrets:
            problem = problem.replace(secret, "[secret]")
        return f"{self.address}{path} {' '.join(problem.split())[:400].rstrip('.: ')}."


def _events(response: httpx.Response) -> Iterator[bytes]:
    # httpx's own iter_lines would also split at U+2028, which a model may write.
    unfinished = b""
    for chunk in response.iter_bytes():
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and (data := line[5:].strip()) not in (b"", b"[DONE]"):
                yield data


def _complaint(body: bytes) -> str:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        document = json.loads(body)
        error = document.get("error", document)
        return error if isinstance(error, str) else str(error["message"])
    return body.decode(errors="replace")


def _retry_after(response: httpx.Response) -> float | None:
    value = response.headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def _backoff(error: BaseException) -> bool | float:
    if not isinstance(error, RequestFailed) or not error.failure.retryable:
        return False
    return error.wait if error.wait and error.wait <= _LONGEST_WAIT else not error.wait
