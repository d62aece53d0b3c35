"""Holds one model on one runtime, and puts any number of interviews to it."""

import os
import time
import uuid
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from crossvet import __version__
from crossvet.decoding.ledger import Ledger
from crossvet.decoding.params import Params
from crossvet.engine.protocol import Completion, Loaded, Runtime, Target
from crossvet.errors import CrossvetError, first_line
from crossvet.files import digest
from crossvet.interviewing.answering import Answering, begin_answering
from crossvet.interviewing.setup import Ask, Decoding, Prompts, recorded_options
from crossvet.interviewing.transcript import Transcript
from crossvet.interviewing.watching import Setting
from crossvet.observer import Observer
from crossvet.records.journal import Journal, journal_at, journal_named
from crossvet.records.naming import interview_stem
from crossvet.records.rows import AnswerRow, Prompt, PromptRow, Run


@dataclass(frozen=True)
class Job:
    prompts: Prompts
    decoding: Decoding
    iterations: int = 1
    output: Path | None = None
    folder: Path | None = None
    """Where the file goes if it has no name yet. By default, beside the prompts."""
    fresh: bool = False
    stream: bool = False


@dataclass(frozen=True)
class Interviewed:
    path: Path
    answers: int
    errors: Sequence[str]
    """One message for each row that holds an error in place of an answer."""

    def __fspath__(self) -> str:
        return os.fspath(self.path)


class Interviewer:
    """Making one finds the model. Its weights load when the first answer is needed."""

    def __init__(
        self, runtime: Runtime, target: Target, ledgers: Sequence[Ledger], observer: Observer
    ) -> None:
        self._runtime = runtime
        self._target = target
        self._observer = observer
        self._engine = runtime.open(target, ledgers)

    def close(self) -> None:
        self._engine.close()

    def run(self, job: Job) -> Interviewed:
        params = job.decoding.ledger.params
        asks = list(job.prompts.asks(job.iterations, params.num_return_sequences))
        fingerprint = self._fingerprint(job)
        with self._journal(job, fingerprint) as journal:
            pending = [
                ask for ask in asks if any((ask.row.question, n) not in journal.lines for n in ask.samples)
            ]
            if len(pending) < len(asks):
                self._observer.note(f"{journal.path} already has {len(journal.lines)} answers.")
            errors = self._save(job, pending, journal, fingerprint) if pending else []
            journal.finish((ask.row.question, sample) for ask in asks for sample in ask.samples)
            return Interviewed(journal.path, len(journal.lines), errors)

    def answer(self, prompts: Sequence[Prompt], params: Params, iterations: int = 1) -> list[AnswerRow]:
        """Ask without any file, for probing and testing a runtime. Refuses keys that it does not support."""
        decoding = Decoding.settle(self._runtime, self._target, params)
        rows = [PromptRow(name=f"Q{n}", language="python", prompt=prompt) for n, prompt in enumerate(prompts)]
        job = Job(Prompts(Path(), rows, None), decoding, iterations)
        asks = list(job.prompts.asks(iterations, params.num_return_sequences))
        answers = {
            (row.question, row.sample): row for rows in self._ask(job, asks, "", Observer()) for row in rows
        }
        return [answers[ask.row.question, sample] for ask in asks for sample in ask.samples]

    def _save(self, job: Job, asks: Sequence[Ask], journal: Journal, fingerprint: str) -> list[str]:
        errors = []
        try:
            with closing(self._ask(job, asks, fingerprint, self._observer)) as answers:
                for rows in answers:
                    journal.append(rows)
                    errors += [row.error.message for row in rows if row.error]
        except CrossvetError as error:
            if not journal.lines:
                raise
            raise type(error)(
                f"{error}\n{len(journal.lines)} answers are safe in {journal.partial}. "
                "The same command goes on."
            ) from error
        return errors

    def _ask(
        self, job: Job, asks: Sequence[Ask], fingerprint: str, observer: Observer
    ) -> Generator[list[AnswerRow], None, None]:
        ledger, params = job.decoding.ledger, job.decoding.ledger.params
        context = self._target.context or self._engine.context
        transcript = Transcript(observer) if job.stream else None
        setting = Setting(job.prompts, params, self._engine.tokenizer, context, observer, transcript)
        answerings = list(begin_answering(asks, setting))
        if cut := sum(0 < each.request.max_new_tokens < params.max_new_tokens for each in answerings):
            observer.warn(f"The token limit is cut to fit a context of {context} for {cut} prompts.")
        if params.chat_template_kwargs and any(isinstance(ask.row.prompt, str) for ask in asks):
            observer.warn("chat_template_kwargs has no effect on prompts that are strings, not messages.")
        if job.stream and params.beams:
            observer.note("Tokens cannot stream with beams. Each answer is shown as it ends.")

        provenance = self._provenance(job, fingerprint)
        observer.begin(f"{self._runtime.name}, {job.decoding.name}", sum(len(ask.samples) for ask in asks))
        try:
            for answering, completion in self._complete(answerings, ledger):
                yield answering.rows(completion, provenance)
        finally:
            observer.end()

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
            for completion in self._engine.generate(list(waiting), ledger):
                yield waiting.pop(completion.request), completion
            if waiting:
                raise RuntimeError(f"{len(waiting)} prompts were never answered")
        except CrossvetError:
            raise
        except Exception as error:  # engines raise errors of every type
            raise CrossvetError(
                f"{self._runtime.name} failed: {first_line(error)}. Add --debug to see where."
            ) from error

    @cached_property
    def _loaded(self) -> Loaded:
        self._observer.note(f"Loading {self._target.model} on {self._runtime.name}.")
        return self._engine.load()

    def _provenance(self, job: Job, fingerprint: str) -> dict[str, Any]:
        ledger, templateout = job.decoding.ledger, job.prompts.templateout
        run = Run(
            id=uuid.uuid4().hex[:16],
            fingerprint=fingerprint,
            seed=ledger.params.seed,
            versions={"crossvet": __version__, **self._loaded.versions},
            device=self._loaded.device,
            dtype=self._loaded.dtype,
            revision=self._engine.revision,
            options=recorded_options(self._target),
            dropped=list(job.decoding.dropped),
            ledger={**ledger.entries, **job.decoding.dropped},
            started=int(time.time()),
        )
        return {
            "model": self._target.model,
            "runtime": self._runtime.name,
            "templateout": templateout.name if templateout else None,
            "params_name": job.decoding.name,
            "params": ledger.params.given,
            "run": run,
        }

    def _fingerprint(self, job: Job) -> str:
        """Covers all that can change an answer. A run may go on with another batch size or device."""
        options = recorded_options(self._target)
        for option in ("batch_size", "device", "gpusplit", "revision", "trust_remote_code"):
            options.pop(option, None)
        return digest(
            [
                [row.to_json() for row in job.prompts.rows],
                job.prompts.templateout.source if job.prompts.templateout else None,
                job.iterations,
                job.decoding.ledger.params.given,
                [self._runtime.name, self._target.model, self._engine.revision, options],
            ]
        )

    def _journal(self, job: Job, fingerprint: str) -> AbstractContextManager[Journal]:
        if job.output:
            return journal_at(job.output, fingerprint, job.fresh)
        prompts = job.prompts
        templateout = prompts.templateout.name if prompts.templateout else "none"
        stem = interview_stem(prompts.path, prompts.rows, templateout, job.decoding.name, self._target.model)
        return journal_named(job.folder or prompts.path.parent, stem, fingerprint, job.fresh)
