"""Any server with the OpenAI API: chat for messages, and completions for strings."""

import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from crossvet.decoding.ledger import Ledger, Support, native, unsupported
from crossvet.decoding.params import Params
from crossvet.engine.batching import side_by_side
from crossvet.engine.common import check_info, core_claims
from crossvet.engine.findings import Finding
from crossvet.engine.protocol import Completion, Engine, Loaded, Reply, Request, Target
from crossvet.engine.versions import VersionRange
from crossvet.errors import InputError, suggest

from .llamacpp import LlamaCppRuntime
from .openai_dialects import DIALECTS, Dialect
from .vllm import VllmRuntime

if TYPE_CHECKING:
    from crossvet.engine.http import Server

_OPENAI = "https://api.openai.com/v1"
_KEY = "OPENAI_API_KEY"
_INFO = {"dialect": str, "headers": dict, "body": dict, "timeout": int, "limit_field": str}
_RESERVED = ("model", "messages", "prompt", "stream", "n")
_IN_FLIGHT = 8
_BROKEN_OFF = (None, "error", "abort", "cancelled", "timeout", "insufficient_system_resource")
_CHAT_ONLY = ("chat_template_kwargs", "reasoning_effort")


class OpenAIRuntime:
    name = "openai"
    tested_versions: Mapping[str, VersionRange] = {
        **VllmRuntime.tested_versions,
        **LlamaCppRuntime.tested_versions,
    }
    options: Collection[str] = ("base_url", "batch_size", "info")

    def translate(self, params: Params, target: Target) -> Mapping[str, Support]:
        core = core_claims(params)
        return {
            **{key: core[key] for key in ("stop", "stop_after_code", "beam_length")},
            "stop_seqs": unsupported("an endpoint gives text, not token ids; use stop"),
            "max_new_tokens": native(**{_limit_field(target): params.max_new_tokens}),
            "seed": native("each request has its own; an answer repeats alone only if the server sees to it"),
            **_dialect(target).claims(params),
        }

    def open(self, target: Target, ledgers: Sequence[Ledger]) -> Engine:
        from crossvet.engine.http import Server, parse_address

        key = os.environ.get(_KEY, "").strip()
        if not target.base_url and _dialect(target) is not DIALECTS["openai"]:
            raise InputError("This kind of server has no usual address. Name yours with --base-url.")
        if not key and not target.base_url:
            raise InputError(f"Name a server with --base-url, or set {_KEY} to use OpenAI's own.")
        body = target.info.get("body", {})
        for field in (*_RESERVED, *(field for ledger in ledgers for field in ledger.arguments)):
            if field in body:
                raise InputError(
                    f"--info: the body's '{field}' would overrule the ledger. Use the params instead."
                )
        url = parse_address(target.base_url or _OPENAI)
        url = url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") or "/v1")
        headers = {name: str(value) for name, value in target.info.get("headers", {}).items()}
        return Endpoint(target, Server(url, key, _KEY, headers, target.info.get("timeout", 1800)))

    def diagnose(self) -> Iterator[Finding]:
        key = "is set" if os.environ.get(_KEY) else "is not set, which suits a local server"
        yield Finding(self.name, f"built in; {_KEY} {key}")


class TensorRTRuntime(OpenAIRuntime):
    """`trtllm-serve`: the same adapter, with its dialect chosen."""

    name = "tensorrt-llm"
    tested_versions: Mapping[str, VersionRange] = {}

    def translate(self, params: Params, target: Target) -> Mapping[str, Support]:
        return super().translate(params, self._in_dialect(target))

    def open(self, target: Target, ledgers: Sequence[Ledger]) -> Engine:
        check_info(target, self.name, {key: kind for key, kind in _INFO.items() if key != "dialect"})
        return super().open(self._in_dialect(target), ledgers)

    def diagnose(self) -> Iterator[Finding]:
        yield Finding(self.name, "built in; joins the trtllm-serve at --base-url")

    def _in_dialect(self, target: Target) -> Target:
        return replace(target, info={**target.info, "dialect": self.name})


def _dialect(target: Target) -> Dialect:
    check_info(target, OpenAIRuntime.name, _INFO)
    typed = target.info.get("dialect", "openai")
    if (name := typed.lower().replace(".", "")) not in DIALECTS:
        raise InputError(f"--info: unknown dialect '{typed}'. {suggest(typed, DIALECTS)}")
    return DIALECTS[name]


def _limit_field(target: Target) -> str:
    """OpenAI's reasoning models refuse the older name, and many other servers ignore the newer."""
    return str(
        target.info.get("limit_field", "max_completion_tokens" if _is_openai(target) else "max_tokens")
    )


def _is_openai(target: Target) -> bool:
    return (target.base_url or _OPENAI).startswith(_OPENAI) and _dialect(target) is DIALECTS["openai"]


def _neutral(target: Target, params: Params) -> Mapping[str, Any]:
    if _is_openai(target):  # its other defaults are neutral, and its reasoning models refuse to be told so
        return {} if params.samples else {"temperature": 0.0}
    return _dialect(target).neutral(params)


class Endpoint:
    revision = tokenizer = context = None

    def __init__(self, target: Target, server: "Server") -> None:
        self._target = target
        self._server = server

    def load(self) -> Loaded:
        dialect = _dialect(self._target)
        path, field = dialect.version_at
        version = self._server.glance(path).get(field) if dialect.engine else None
        versions = {dialect.engine: str(version)} if dialect.engine and version else {}
        return Loaded(device=None, dtype=None, versions=versions)

    def generate(self, requests: Sequence[Request], ledger: Ledger) -> Iterator[Completion]:
        fields = {
            "model": self._target.model,
            **_neutral(self._target, ledger.params),
            **ledger.arguments,
        }
        width = self._target.batch_size or _IN_FLIGHT
        return side_by_side(requests, width, lambda request: self._ask(request, fields))

    def close(self) -> None:
        self._server.close()

    def _ask(self, request: Request, fields: Mapping[str, Any]) -> Completion:
        from crossvet.engine.http import RequestFailed

        body = {**fields, "seed": request.seed}
        if isinstance(request.prompt, str):
            path, body["prompt"] = "/completions", request.prompt
            body["max_tokens"] = body.pop(_limit_field(self._target))
            body |= dict.fromkeys(_CHAT_ONLY)  # a strict server refuses them here
        else:
            path, body["messages"] = "/chat/completions", [message.to_json() for message in request.prompt]
        if request.watcher.is_needed and not fields.get("use_beam_search"):
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        body = {
            field: value
            for field, value in (body | self._target.info.get("body", {})).items()
            if value is not None
        }

        def read(documents: Iterator[Any]) -> list[Reply]:
            count = fields.get("n", 1)
            return [_read(documents, request)] if count == 1 else _read_beams(next(documents), request, count)

        started = time.monotonic()
        try:
            best, *others = self._server.exchange(path, body, read)
        except RequestFailed as error:
            return Completion(request, seconds=time.monotonic() - started, error=error.failure)
        return Completion(request, seconds=time.monotonic() - started, reply=best, runners_up=others)


def _read_beams(document: Any, request: Request, count: int) -> list[Reply]:
    choices = sorted(document["choices"], key=lambda choice: choice["index"])
    if len(choices) != count:
        raise ValueError(f"it has {len(choices)} of the {count} beams asked for")
    replies = (_read(iter([{**document, "choices": [choice]}]), request) for choice in choices)
    return [replace(reply, completion_tokens=None) for reply in replies]  # the server counts them together


def _read(documents: Iterator[Any], request: Request) -> Reply:
    """A whole reply reads as a stream of one event. Leaving a stream early ends its generation."""
    request.watcher.restart()
    text, reasoning, finish, model = "", "", None, None
    usage: dict[str, int] = {}
    for document in documents:
        usage, model = document.get("usage") or usage, document.get("model") or model
        for choice in (document.get("choices") or [])[:1]:
            part = choice.get("message") or choice.get("delta") or {}
            piece = part.get("content") or choice.get("text") or ""
            if isinstance(piece, list):
                piece = "".join(each.get("text", "") for each in piece)
            text += piece
            reasoning += part.get("reasoning_content") or part.get("reasoning") or ""
            finish = choice.get("finish_reason") or ("stop" if "message" in choice else finish)
            if piece and request.watcher.text(piece) and not finish:
                return Reply(text, reasoning=reasoning or None, served_model=model)
    if finish in _BROKEN_OFF:
        raise ValueError("it broke off before the answer's end")
    if finish == "content_filter":
        from crossvet.engine.http import RequestFailed

        raise RequestFailed("The server's content filter cut the answer off. Reword the prompt.", False)
    counts = (
        None if usage.get(name) is None else int(usage[name])
        for name in ("prompt_tokens", "completion_tokens")
    )
    return Reply(text, finish == "length", reasoning or None, next(counts), next(counts), model)
