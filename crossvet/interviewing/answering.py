"""One prompt's way through an engine: into a request, token by token, and out as rows."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from crossvet.decoding.params import Params
from crossvet.decoding.stops import StopMatcher, opens_reasoning
from crossvet.engine.protocol import Completion, Request, Tokenizer
from crossvet.engine.tokenizer import IncrementalDecoder
from crossvet.files import digest
from crossvet.interviewing.setup import Ask, Prompts
from crossvet.interviewing.transcript import Transcript
from crossvet.observer import Observer
from crossvet.records.rows import FORMAT, GRADE_FIELDS, AnswerRow, Failure, Finish


@dataclass(frozen=True)
class Setting:
    """What all the answers of one interview share."""

    prompts: Prompts
    params: Params
    tokenizer: Tokenizer
    context: int | None
    observer: Observer
    transcript: Transcript | None


class Answering:
    def __init__(self, ask: Ask, setting: Setting) -> None:
        self.ask = ask
        self._setting = setting
        params, tokenizer, prompt = setting.params, setting.tokenizer, ask.row.prompt
        text = (
            prompt if isinstance(prompt, str) else tokenizer.render_chat(prompt, params.chat_template_kwargs)
        )
        ids = tuple(tokenizer.encode(text))
        room = params.max_new_tokens if setting.context is None else max(setting.context - len(ids), 0)
        self.request = Request(ids, min(params.max_new_tokens, room), ask.seed(params), self._on_token)
        self._starts_in_reasoning = opens_reasoning(text)
        self._count = 0
        self._progress = 0.0
        self._shown = 0

    @property
    def refusal(self) -> Failure | None:
        """Why this prompt cannot be sent. It is never truncated to fit."""
        if not self.request.token_ids:
            return Failure(message="The prompt is empty. Check the template.", retryable=False)
        if not self.request.max_new_tokens:
            return Failure(
                message=f"The prompt has {len(self.request.token_ids)} tokens, which leaves no room in a "
                f"context of {self._setting.context}. Shorten it, or raise --context.",
                retryable=False,
            )
        return None

    def rows(self, completion: Completion, provenance: dict[str, Any]) -> list[AnswerRow]:
        setting = self._setting
        common = {
            **self._inherited(),
            "format": FORMAT,
            "sample_kind": "beam" if setting.params.beams else "draw",
            "error": completion.error,
            "prompt_tokens": len(self.request.token_ids),
            "token_budget": self.request.max_new_tokens,
            "prompt_digest": digest(self.request.token_ids),
            "seconds": round(completion.seconds, 4),
            "ended": round(time.time(), 4),
            **({"starts_in_reasoning": True} if self._starts_in_reasoning else {}),
            **provenance,
        }
        rows = []
        for sample, tokens in zip(
            self.ask.samples, completion.sequences or [[]] * len(self.ask.samples), strict=False
        ):
            ids, text, finish = ([], "", "error") if completion.error else self._read(tokens)
            fields: dict[str, object] = {
                "sample": sample,
                "finish": finish,
                "token_ids": ids,
                "completion_tokens": len(ids),
            }
            if setting.prompts.templateout and not completion.error:
                fields |= {"raw_answer": text, "answer": setting.prompts.wrap(self.ask.row, text)}
            rows.append(AnswerRow.model_validate({**common, "answer": text, **fields}))
            if setting.transcript:
                setting.transcript.write(self._title(sample), text[self._shown :], last=True)
        setting.observer.advance(len(self.ask.samples) - self._progress)
        return rows

    def _inherited(self) -> dict[str, Any]:
        """The prompt row's fields. If it was answered before, that answer and its grade go."""
        fields = self.ask.row.to_json()
        if "answer" not in fields:
            return fields
        stale = (GRADE_FIELDS | AnswerRow.model_fields.keys()) - type(self.ask.row).model_fields.keys()
        return {key: value for key, value in fields.items() if key not in stale}

    @cached_property
    def _live(self) -> tuple[IncrementalDecoder, StopMatcher]:
        return self._reader()

    def _reader(self) -> tuple[IncrementalDecoder, StopMatcher]:
        setting = self._setting
        return IncrementalDecoder(setting.tokenizer), StopMatcher(setting.params, self._starts_in_reasoning)

    def _on_token(self, token: int) -> bool:
        setting = self._setting
        self._count += 1
        # Answers in a batch end together, so whole answers alone would give no estimate until the end.
        step = 1 / (self.request.max_new_tokens + 1)
        self._progress += step
        setting.observer.advance(step)
        if token in setting.tokenizer.end_ids:
            return True
        if setting.params.has_stops or setting.transcript:
            decoder, stops = self._live
            stopped = stops.add(decoder.add(token), token)
            if setting.transcript:
                setting.transcript.write(
                    self._title(self.ask.samples.start), stops.text[self._shown : stops.settled]
                )
                self._shown = stops.settled
            if stopped:
                return True
        return self._count >= self.request.max_new_tokens

    def _read(self, tokens: Sequence[int]) -> tuple[list[int], str, Finish]:
        """The answer is made here from its tokens alone, whatever the engine did with `on_token`."""
        tokenizer = self._setting.tokenizer
        decoder, stops = self._reader()
        ids: list[int] = []
        for token in tokens[: self.request.max_new_tokens]:
            if token in tokenizer.end_ids:
                return ids, tokenizer.decode(ids), "eos"
            ids.append(token)
            if self._setting.params.has_stops and stops.add(decoder.add(token), token):
                return ids, stops.text[: stops.cut], "stop"
        return ids, tokenizer.decode(ids), "length"

    def _title(self, sample: int) -> str:
        return f"{self.ask.row.name}, {self.ask.row.language}" + (f", sample {sample}" if sample else "")
