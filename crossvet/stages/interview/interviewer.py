"""Holds one model on one runtime in this process, and puts any number of prompts to it."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from crossvet import __version__
from crossvet.decoding.ledger import Ledger
from crossvet.decoding.params import Params
from crossvet.engine.batching import WINDOW, batched
from crossvet.engine.beam_search import streams_beams
from crossvet.engine.protocol import Amends, Completion, Loaded, Request, Runtime, Scores, Target
from crossvet.engine.versions import tested_versions, version_warnings
from crossvet.errors import CrossvetError, InputError, first_line
from crossvet.files import digest
from crossvet.observer import Observer
from crossvet.records.journal import Entry
from crossvet.records.rows import CHOICE_LANGUAGE, AnswerRow, Choice, Prompt, PromptRow, Run
from crossvet.stages.interview.answering import Answering, begin_answering
from crossvet.stages.interview.job import Brief
from crossvet.stages.interview.prompts import Ask, Prompts
from crossvet.stages.interview.scoring import Scoring
from crossvet.stages.interview.setup import Decoding, recorded_options
from crossvet.stages.interview.transcript import Transcript
from crossvet.stages.interview.watching import Setting
from crossvet.wording import counted


class Interviewer:
    """Making one finds the model. Its weights load when the first answer is needed."""

    def __init__(
        self, runtime: Runtime, target: Target, ledgers: Sequence[Ledger], observer: Observer
    ) -> None:
        self._runtime = runtime
        self._target = target
        self._observer = observer
        try:
            self._engine = runtime.open(target, ledgers)
        except ImportError as error:
            tested = ", ".join(f"{name} {each}" for name, each in tested_versions(runtime).items())
            raise InputError(
                f"{runtime.name} is installed, but does not import: {first_line(error)}. "
                f"Install {tested or 'it'} in a new environment."
            ) from error
        self._loaded: Loaded | CrossvetError | None = None

    def close(self) -> None:
        self._engine.close()

    def identity(self) -> str:
        return digest([self._engine.revision, getattr(self._engine, "version", None)])

    def entries(
        self, brief: Brief, asks: Iterable[Ask], count: int, observer: Observer
    ) -> Generator[list[Entry], None, None]:
        for window in batched(asks, WINDOW):
            for rows in self._ask(brief, window, observer):
                yield list(map(Entry.of, rows))

    def answer(self, prompts: Sequence[Prompt], params: Params, iterations: int = 1) -> list[AnswerRow]:
        """Ask without any file, for probing and testing a runtime. Refuses keys that it does not support."""
        brief = Brief(Decoding.settle(self._runtime, self._target, params))
        rows = [PromptRow(name=f"Q{n}", language="python", prompt=prompt) for n, prompt in enumerate(prompts)]
        return self._in_order(
            brief, list(Prompts(Path(), rows).asks(iterations, params.num_return_sequences))
        )

    def score(self, questions: Sequence[Sequence[Choice]]) -> list[AnswerRow]:
        """The same for multiple choice. Refuses if the runtime cannot score."""
        brief = Brief(Decoding.settle(self._runtime, self._target, Params(), scores=True))
        common = {"language": CHOICE_LANGUAGE, "prompt": ""}
        rows = [
            PromptRow.model_validate({"name": f"Q{n}", **common, "choices": [each.to_json() for each in own]})
            for n, own in enumerate(questions)
        ]
        return self._in_order(brief, list(Prompts(Path(), rows).asks(1, 1)))

    def _in_order(self, brief: Brief, asks: Sequence[Ask]) -> list[AnswerRow]:
        answers = {
            (row.question, row.sample): row for rows in self._ask(brief, asks, Observer()) for row in rows
        }
        return [answers[key] for ask in asks for key in ask.keys]

    def _ask(self, brief: Brief, asks: Sequence[Ask], observer: Observer) -> Iterator[list[AnswerRow]]:
        ledger, params = brief.decoding.ledger, brief.decoding.ledger.params
        context = self._target.context or self._engine.context
        transcript = Transcript(observer) if brief.stream else None
        setting = Setting(brief.templateout, params, self._engine.tokenizer, context, observer, transcript)
        are_choices = bool(asks[0].row.choices_to_score)
        answerings = list(
            (Scoring(ask, setting) for ask in asks) if are_choices else begin_answering(asks, setting)
        )
        if cut := sum(0 < each.request.max_new_tokens < params.max_new_tokens for each in answerings):
            prompts = counted(cut, "prompt")
            observer.warn(f"The token limit is cut to fit a context of {context} for {prompts}.")
        for key in ("chat_template_kwargs", "reasoning_effort"):
            if not params.is_off(key) and any(isinstance(ask.row.prompt, str) for ask in asks):
                observer.warn(f"{key} has no effect on prompts that are strings, not messages.")
        if brief.stream and params.beams:
            observer.note(
                "Text is shown once all beams agree on it, and the rest when the search ends."
                if streams_beams(ledger)
                else "Tokens cannot stream with beams in this search. Each answer is shown as it ends."
            )

        self._load()
        if isinstance(self._engine, Amends) and not are_choices:
            claims = self._engine.amend([each.request for each in answerings if not each.refusal], ledger)
            brief = replace(brief, decoding=brief.decoding.amended(self._runtime.name, claims, observer))
        provenance = self._provenance(brief)
        for answering, completion in self._complete(answerings, brief.decoding.ledger):
            yield answering.rows(completion, provenance)

    def _complete(
        self, answerings: Sequence[Answering], ledger: Ledger
    ) -> Iterator[tuple[Answering, Completion]]:
        waiting = {}
        for answering in answerings:
            if answering.refusal:
                yield answering, Completion(answering.request, error=answering.refusal)
            else:
                waiting[answering.request] = answering
        try:
            for completion in self._completions(list(waiting), ledger):
                yield waiting.pop(completion.request), completion
            if waiting:
                raise RuntimeError(f"{len(waiting)} prompts were never answered")
        except CrossvetError:
            raise
        except Exception as error:  # engines raise errors of every type
            raise CrossvetError(
                f"{self._runtime.name} failed: {first_line(error)}. Add --debug to see where."
            ) from error

    def _completions(self, requests: Sequence[Request], ledger: Ledger) -> Iterator[Completion]:
        if requests and requests[0].continuations:
            assert isinstance(self._engine, Scores), "a runtime that can_score has an engine that scores"
            return self._engine.score(requests)
        return self._engine.generate(requests, ledger)

    def _load(self) -> Loaded:
        """Tries once, however many interviews follow."""
        if self._loaded is None:
            self._observer.note(f"Loading {self._target.model} on {self._runtime.name}.")
            try:
                self._loaded = self._engine.load()
            except CrossvetError as error:
                self._loaded = error
            else:
                for warning in version_warnings(self._runtime, self._loaded.versions):
                    self._observer.warn(warning)
        if isinstance(self._loaded, CrossvetError):
            raise self._loaded
        return self._loaded

    def _provenance(self, brief: Brief) -> dict[str, Any]:
        decoding, loaded = brief.decoding, self._load()
        run = Run(
            id=brief.run_id,
            fingerprint=brief.fingerprint,
            sources=dict(brief.sources),
            seed=decoding.ledger.params.seed,
            versions={"crossvet": __version__, **loaded.versions},
            device=loaded.device,
            dtype=loaded.dtype,
            revision=self._engine.revision,
            options=recorded_options(self._target) | ({"label": brief.label} if brief.label else {}),
            dropped=list(decoding.dropped),
            ledger={**decoding.ledger.entries, **decoding.dropped},
            started=brief.started,
        )
        return {
            "model": self._target.model,
            "runtime": self._runtime.name,
            "templateout": brief.templateout.name if brief.templateout else None,
            "params_name": decoding.name,
            "params": decoding.ledger.params.given,
            "run": run,
        }
