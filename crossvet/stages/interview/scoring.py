"""A multiple-choice question's way through an engine."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from crossvet.engine.continuations import continuation_of, merged
from crossvet.engine.protocol import Completion
from crossvet.engine.tokenizer import feeds_an_encoder
from crossvet.files import digest
from crossvet.records.choices import likeliest
from crossvet.records.rows import AnswerRow, Failure
from crossvet.stages.interview.answering import Answering
from crossvet.stages.interview.prompts import Ask
from crossvet.stages.interview.watching import Setting


class Scoring(Answering):
    def __init__(self, ask: Ask, setting: Setting) -> None:
        assert setting.tokenizer, "an engine that scores has a tokenizer"
        self._choices = ask.row.choices_to_score
        continuations = tuple(continuation_of(choice, setting.tokenizer) for choice in self._choices)
        super().__init__(ask, setting, merged(continuations).tokens)
        self.request = replace(self.request, max_new_tokens=0, continuations=continuations)

    @property
    def refusal(self) -> Failure | None:
        context, has_encoder = self._setting.context, feeds_an_encoder(self._setting.tokenizer)
        longest = max(
            max(len(each.context), len(each.tokens)) if has_encoder else len(each.context + each.tokens)
            for each in self.request.continuations
        )
        if context is not None and longest >= context:
            return Failure(
                message=f"A choice has {longest} tokens, which is too many for a context of {context}. "
                "Shorten it, or raise --context.",
                retryable=False,
            )
        if not all(each.context for each in self.request.continuations):
            return Failure(message="A choice has an empty context. Give it one.", retryable=False)
        return None

    def rows(self, completion: Completion, provenance: dict[str, Any]) -> list[AnswerRow]:
        if not all(map(math.isfinite, completion.loglikelihoods)):
            message = "The engine gave a log-likelihood that is not a finite number. Try --dtype fp32."
            completion = replace(completion, error=Failure(message=message, retryable=False))
        return super().rows(completion, provenance)

    def _answers(self, completion: Completion) -> Iterator[dict[str, Any]]:
        sent = [[each.context, each.tokens] for each in self.request.continuations]
        common = {"sample_kind": "draw", "token_budget": None, "prompt_digest": digest(sent)}
        if completion.error:
            yield {**common, "answer": "", "finish": "error"}
            return
        scores = [round(score, 6) for score in completion.loglikelihoods]
        chosen = likeliest(scores)
        answer = {"answer": self._choices[chosen].text, "choice": chosen, "loglikelihoods": scores}
        yield {**common, **answer, "finish": "eos"}
