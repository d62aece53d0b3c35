"""One interview to be held: a file of prompts, a model on a runtime, and its params."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from crossvet.engine.protocol import Target
from crossvet.engine.targets import recorded_options
from crossvet.files import digest
from crossvet.stages.interview.decoding import Decoding
from crossvet.stages.interview.prompts import Prompts
from crossvet.stages.interview.work import WorkItem

MAY_CHANGE = ("batch_size", "device", "gpusplit", "trust_remote_code")
"""The options that a run may go on with another value of."""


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
        return len(self.prompts) * math.prod(self._samples)

    @property
    def answers_each(self) -> int:
        """To one request."""
        return self._samples[1]

    @property
    def _samples(self) -> tuple[int, int]:
        return self.prompts.method.samples(self.decoding.ledger.params, self.iterations)

    def items(self) -> Iterator[WorkItem]:
        return self.prompts.items(*self._samples)

    def fingerprint(self, identity: str, options: Mapping[str, object] | None = None) -> str:
        """Covers all that can change an answer. Saved runs are known by it, so its recipe must not change."""
        options = dict(recorded_options(self.target) if options is None else options)
        for option in (*MAY_CHANGE, "revision"):  # the identity has the commit that a revision names
            options.pop(option, None)
        templateout = self.prompts.templateout
        return digest(
            [
                [self.prompts.digest, templateout.identity if templateout else None, self.iterations],
                [self.decoding.ledger.params.given, sorted(self.decoding.dropped)],
                [self.runtime, self.label, self.target.model, identity, options],
                *(["continues prefills"] if self.prompts.have_prefills else []),
            ]
        )

    def sources(self, identity: str) -> dict[str, str]:
        templateout = self.prompts.templateout
        return {
            "prompts": digest(self.prompts.digest),
            "templateout": digest(templateout.identity) if templateout else "",
            "iterations": str(self.iterations),
            "engine": identity,
        }
