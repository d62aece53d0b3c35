"""Interviews every model on every runtime, on this machine."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from crossvet.engine.protocol import Target
from crossvet.engine.registry import find_runtime
from crossvet.errors import CrossvetError
from crossvet.files import StrPath
from crossvet.interviewing.interviewer import Interviewed, Interviewer, Job
from crossvet.interviewing.setup import Decoding, Prompts, checked_target
from crossvet.observer import Observer


@dataclass(frozen=True)
class Matrix:
    targets: Sequence[Target]
    runtimes: Sequence[str]
    params: Sequence[StrPath]
    inputs: Sequence[tuple[StrPath, StrPath | None]]
    """Files of prompts, each with its output template."""
    overrides: Mapping[str, object] = field(default_factory=dict)
    drop: Sequence[str] = ()
    strict: bool = False
    iterations: int = 1
    fresh: bool = False
    stream: bool = False

    @property
    def size(self) -> int:
        return len(self.targets) * len(self.runtimes) * len(self.params) * len(self.inputs)


@dataclass(frozen=True)
class Failed:
    model: str
    runtime: str
    error: CrossvetError


def interview_all(
    matrix: Matrix, observer: Observer, *, output: Path | None = None, folder: Path | None = None
) -> Iterator[Interviewed | Failed]:
    """Checks every cell before any model loads. A model loads once on each runtime, and fails alone."""
    prompts = [Prompts.read(path, templateout, observer) for path, templateout in matrix.inputs]
    cells = []
    for asked in matrix.targets:
        for runtime in map(find_runtime, matrix.runtimes):
            target = checked_target(runtime, asked)
            decodings = [
                Decoding.settle(
                    runtime,
                    target,
                    source,
                    overrides=matrix.overrides,
                    drop=matrix.drop,
                    strict=matrix.strict,
                    observer=observer,
                )
                for source in matrix.params
            ]
            jobs = [
                Job(each, decoding, matrix.iterations, output, folder, matrix.fresh, matrix.stream)
                for each in prompts
                for decoding in decodings
            ]
            cells.append((runtime, target, jobs))

    interviewers = [
        Interviewer(runtime, target, [job.decoding.ledger for job in jobs], observer)
        for runtime, target, jobs in cells
    ]
    for interviewer, (runtime, target, jobs) in zip(interviewers, cells, strict=True):
        try:
            with closing(interviewer):
                yield from map(interviewer.run, jobs)
        except CrossvetError as error:
            if len(cells) == 1:
                raise
            yield Failed(target.model, runtime.name, error)
