"""One prompt's way through an engine: into a request, and out as rows."""

import json
import re
import time
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from crossvet import limits
from crossvet.decoding.stops import opens_reasoning
from crossvet.engine.protocol import Completion, Reply, Request
from crossvet.engine.tokenizer import feeds_an_encoder
from crossvet.files import digest
from crossvet.records.rows import FORMAT, GRADE_FIELDS, AnswerRow, Failure, Prompt, PromptRow
from crossvet.stages.interview.prompts import Ask
from crossvet.stages.interview.watching import AnswerWatcher, Setting

_ANSWER_FIELDS = (GRADE_FIELDS | AnswerRow.model_fields.keys()) - PromptRow.model_fields.keys()


def begin_answering(asks: Iterable[Ask], setting: Setting) -> Iterator["Answering"]:
    """Each prompt is tokenised once, however many samples it gets."""
    tokenizer, variables = setting.tokenizer, setting.params.chat_template_kwargs
    for prompt, alike in groupby(asks, lambda ask: ask.row.prompt):
        if isinstance(prompt, str):
            text = prompt
        else:
            text = tokenizer.render_chat(prompt, variables) if tokenizer else ""
        ids = tuple(tokenizer.encode(text)) if tokenizer else ()
        yield from (Answering(ask, setting, ids, text) for ask in alike)


def _room(setting: Setting, prompt_tokens: int) -> int:
    if setting.context is None:
        return setting.params.max_new_tokens
    if feeds_an_encoder(setting.tokenizer):  # the decoder has a context of its own
        return setting.context if prompt_tokens <= setting.context else 0
    return max(setting.context - prompt_tokens, 0)


def _was_cut(prompt: Prompt, counted_tokens: int | None) -> bool:
    """A word takes a token at least, save in the few tokenizers that join common ones."""
    text = prompt if isinstance(prompt, str) else " ".join(message.content for message in prompt)
    return bool(counted_tokens and counted_tokens < 0.75 * len(re.findall(r"\w+", text)))


class Answering:
    def __init__(self, ask: Ask, setting: Setting, ids: tuple[int, ...], text: str = "") -> None:
        """`text` is the prompt as the model reads it, where that is known."""
        self._ask = ask
        self._setting = setting
        params = setting.params
        budget = min(params.max_new_tokens, _room(setting, len(ids)))
        was_trimmed = text and not text[-1].isspace()  # as some chat templates do
        self._prefill = ask.row.prefill.rstrip() if was_trimmed else ask.row.prefill
        self._starts_in_reasoning = opens_reasoning(text.removesuffix(self._prefill))
        self._watcher = AnswerWatcher(ask, setting, budget, self._starts_in_reasoning, self._prefill)
        self.request = Request(ask.row.prompt, ids, budget, ask.seed(params), self._watcher)

    @property
    def refusal(self) -> Failure | None:
        """Why this prompt cannot be sent. It is never truncated to fit."""
        if not (self.request.token_ids if self._setting.tokenizer else self.request.prompt):
            return Failure(message="The prompt is empty. Check the template.", retryable=False)
        if not self.request.max_new_tokens:
            return Failure(
                message=f"The prompt has {len(self.request.token_ids)} tokens, which leaves no room in a "
                f"context of {self._setting.context}. Shorten it, or raise --context.",
                retryable=False,
            )
        return None

    def rows(self, completion: Completion, provenance: dict[str, Any]) -> list[AnswerRow]:
        setting, ids = self._setting, self.request.token_ids
        if completion.reply:
            completion = self._checked(completion, completion.reply)
        common = {
            **self._inherited(),
            "format": FORMAT,
            "sample_kind": "beam" if setting.params.beams else "draw",
            "error": completion.error,
            "token_ids": None,
            "prompt_tokens": len(ids) or None,
            "completion_tokens": None,
            "token_budget": self.request.max_new_tokens,
            "prompt_digest": digest(ids or self._ask.row.to_json()["prompt"]),
            "seconds": round(completion.seconds, 4),
            "ended": round(time.time(), 4),
            **({"starts_in_reasoning": True} if self._starts_in_reasoning else {}),
            **provenance,
        }
        if completion.reply and completion.reply.served_model:
            common["run"] = common["run"].model_copy(update={"revision": completion.reply.served_model})
        answers = list(self._answers(completion))
        self._watcher.end([fields["answer"] for fields in answers])
        rows = []
        for sample, fields in zip(self._ask.samples, answers, strict=False):
            text = fields["answer"]
            if setting.templateout and not completion.error:
                fields |= {"raw_answer": text, "answer": setting.templateout.wrap(self._ask.row, text)}
            elif self._prefill and not completion.error:
                fields |= {"raw_answer": text, "answer": self._prefill + text}
            rows.append(AnswerRow.model_validate({**common, "sample": sample, **fields}))
        return rows

    def _checked(self, completion: Completion, reply: Reply) -> Completion:
        """What a server or a program sends is not bound by the token limit, nor by the prompt."""
        if _was_cut(self.request.prompt, reply.prompt_tokens):
            self._setting.observer.warn(
                "The server counted far fewer tokens than a prompt has words, so it must have cut the "
                "prompt; see prompt_tokens in the rows. Raise its context length, and ask again with --fresh."
            )
        texts = [(each.text, each.reasoning) for each in (reply, *completion.runners_up)]
        if max(len(json.dumps(each)) for each in texts) <= limits.REPLY:
            return completion
        message = f"The reply has over {limits.REPLY:,} characters. Check that the token limit is obeyed."
        return Completion(self.request, seconds=completion.seconds, error=Failure(message=message))

    def _answers(self, completion: Completion) -> Iterator[dict[str, Any]]:
        if completion.error:
            yield from ({"answer": "", "finish": "error"} for _ in self._ask.samples)
        elif completion.reply:
            for reply in (completion.reply, *completion.runners_up):
                text, finish = self._watcher.read_reply(reply)
                counts = {"prompt_tokens": reply.prompt_tokens, "completion_tokens": reply.completion_tokens}
                yield {"answer": text, "finish": finish, "reasoning": reply.reasoning, **counts}
        else:
            for ids, text, finish in map(self._watcher.read_tokens, completion.sequences):
                yield {"answer": text, "finish": finish, "token_ids": ids, "completion_tokens": len(ids)}

    def _inherited(self) -> dict[str, Any]:
        """The prompt row's fields. If it was answered before, that answer and its grade go."""
        fields = self._ask.row.to_json()
        if "answer" not in fields:
            return fields
        return {key: value for key, value in fields.items() if key not in _ANSWER_FIELDS}
