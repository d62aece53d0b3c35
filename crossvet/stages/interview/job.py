"""One interview from start to file: what is already done, what is still to ask, and saving it."""

import os
import time
import uuid
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from crossvet.engine.protocol import Target
from crossvet.errors import CrossvetError
from crossvet.files import digest
from crossvet.observer import Observer
from crossvet.records.journal import Difference, Entry, Journal, journal_at, journal_named
from crossvet.records.naming import interview_stem
from crossvet.stages.interview.prompts import Ask, Prompts
from crossvet.stages.interview.resuming import MAY_CHANGE, SavedRows
from crossvet.stages.interview.setup import Decoding, recorded_options
from crossvet.stages.prepare.templates import OutputTemplate
from crossvet.wording import counted


@dataclass(frozen=True)
class Brief:
    """All that an answerer needs besides the prompts. It may travel to another machine."""

    decoding: Decoding
    templateout: OutputTemplate | None = None
    label: str | None = None
    stream: bool = False
    run_id: str = ""
    started: int = 0
    fingerprint: str = ""
    sources: Mapping[str, str] = field(default_factory=dict)


class Answerer(Protocol):
    """A model on a runtime: in this process, in another, or on a cluster."""

    def identity(self) -> str:
        """Changes with the model's files and the engine's version. Loads no weights."""

    def entries(
        self, brief: Brief, asks: Iterable[Ask], count: int, observer: Observer
    ) -> Generator[list[Entry], None, None]:
        """The rows of each of the `count` asks, as it ends."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Job:
    runtime: str
    target: Target
    prompts: Prompts
    decoding: Decoding
    iterations: int = 1
    label: str | None = None
    """Tells apart runs that would otherwise be the same."""
    resumable_info: Sequence[str] = ()
    """The keys of `--info` that the job may go on with another value of."""

    @property
    def answers(self) -> int:
        return len(self.prompts) * self._rounds * self.answers_each

    @property
    def answers_each(self) -> int:
        """To one request."""
        return 1 if self.prompts.are_choices else self.decoding.ledger.params.num_return_sequences

    @property
    def _rounds(self) -> int:
        return 1 if self.prompts.are_choices else self.iterations

    def asks(self) -> Iterator[Ask]:
        return self.prompts.asks(self._rounds, self.answers_each)

    def fingerprint(self, identity: str, options: Mapping[str, object] | None = None) -> str:
        """Covers all that can change an answer. Saved runs are known by it, so its recipe must not change."""
        options = dict(recorded_options(self.target) if options is None else options)
        for option in (*MAY_CHANGE, "revision"):  # the identity has the commit that a revision names
            options.pop(option, None)
        templateout = self.prompts.templateout
        return digest(
            [
                [self.prompts.digest, templateout.source if templateout else None, self.iterations],
                [self.decoding.ledger.params.given, sorted(self.decoding.dropped)],
                [self.runtime, self.label, self.target.model, identity, options],
                *(["continues prefills"] if self.prompts.have_prefills else []),
            ]
        )

    def sources(self, identity: str) -> dict[str, str]:
        templateout = self.prompts.templateout
        return {
            "prompts": digest(self.prompts.digest),
            "templateout": digest(templateout.source) if templateout else "",
            "iterations": str(self.iterations),
            "engine": identity,
        }


@dataclass(frozen=True)
class Saving:
    output: Path | None = None
    folder: Path | None = None
    """Where the file goes if it has no name yet. By default, beside the prompts."""
    fresh: bool = False
    keep_finished: bool = False
    """A finished file in the folder is this run's too, if its fingerprint is."""


@dataclass(frozen=True)
class Interviewed:
    path: Path
    answers: int
    errors: Sequence[str]
    """One message for each row that holds an error in place of an answer."""

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def conduct(job: Job, answerer: Answerer, saving: Saving, stream: bool, observer: Observer) -> Interviewed:
    identity = answerer.identity()
    errors: list[str] = []
    with _journal(job, saving, SavedRows(job, identity).difference) as journal:

        def pending() -> Iterator[Ask]:
            return (ask for ask in job.asks() if not all(key in journal for key in ask.keys))

        count = sum(1 for _ in pending())
        if len(journal):
            hint = "" if count else " --fresh asks again."
            observer.note(f"{journal.path} already has {counted(len(journal), 'answer')}.{hint}")
        try:
            if count:
                journal.begin()
                brief = Brief(
                    job.decoding,
                    job.prompts.templateout,
                    job.label,
                    stream,
                    run_id=uuid.uuid4().hex[:16],
                    started=int(time.time()),
                    fingerprint=job.fingerprint(identity),
                    sources=job.sources(identity),
                )
                observer.begin(f"{job.runtime}, {job.decoding.name}", count * job.answers_each)
                with closing(answerer.entries(brief, pending(), count, observer)) as answered:
                    for entries in answered:
                        journal.append(entries)
                        errors += [entry.error for entry in entries if entry.error]
            journal.finish(key for ask in job.asks() for key in ask.keys)
        except CrossvetError as error:
            if len(journal) <= len(errors):
                raise
            raise type(error)(
                f"{error}\n{len(journal) - len(errors)} answers are safe in {journal.partial}. "
                "The same command goes on."
            ) from error
        finally:
            observer.end()
        return Interviewed(journal.path, len(journal), errors)


def _journal(job: Job, saving: Saving, difference: Difference) -> AbstractContextManager[Journal]:
    if saving.output:
        return journal_at(saving.output, difference, saving.fresh)
    prompts = job.prompts
    templateout = prompts.templateout.name if prompts.templateout else "none"
    stem = interview_stem(prompts.path, prompts.kinds, templateout, job.decoding.name, job.target.model)
    folder = saving.folder or prompts.path.parent
    return journal_named(folder, stem, difference, saving.fresh, saving.keep_finished)
