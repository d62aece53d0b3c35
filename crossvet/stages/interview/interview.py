"""The interview stage as one call."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from crossvet.decoding.params_file import ParamsSource
from crossvet.engine.protocol import Target
from crossvet.engine.registry import find_runtime
from crossvet.errors import InputError
from crossvet.files import StrPath
from crossvet.observer import Observer, logs_relayed
from crossvet.stages.interview.interviewer import Interviewer
from crossvet.stages.interview.job import Interviewed, Job, Saving, conduct
from crossvet.stages.interview.prompts import Prompts
from crossvet.stages.interview.setup import Decoding, checked_target, resumable_info


def interview(
    prompts: StrPath,
    model: StrPath | Target,
    *,
    runtime: str = "transformers",
    params: ParamsSource = "greedy",
    overrides: Mapping[str, object] | None = None,
    templateout: StrPath | None = None,
    iterations: int = 1,
    strict: bool = False,
    drop: Sequence[str] = (),
    stream: bool = False,
    output: StrPath | None = None,
    fresh: bool = False,
    observer: Observer | None = None,
) -> Interviewed:
    """Put each prompt of a file to a model, and write the answers.

    Give a `Target` as the model to choose its precision, device and the like. `overrides` is `--set`.
    With `stream`, the text goes to `observer.text`. The other arguments are the flags of the same names.
    """
    if iterations < 1:
        raise InputError(f"iterations is {iterations}. Give 1 or more.")
    observer = observer or Observer()
    adapter = find_runtime(runtime)
    target = checked_target(adapter, model if isinstance(model, Target) else Target(str(model)))
    asked = Prompts.read(prompts, templateout, observer)
    decoding = Decoding.settle(
        adapter,
        target,
        params,
        overrides=overrides,
        drop=drop,
        strict=strict,
        scores=asked.are_choices,
        observer=observer,
    )
    job = Job(adapter.name, target, asked, decoding, iterations, resumable_info=resumable_info(adapter))
    saving = Saving(Path(output) if output else None, fresh=fresh)
    with (
        logs_relayed(observer),
        closing(Interviewer(adapter, target, [decoding.ledger], observer)) as interviewer,
    ):
        return conduct(job, interviewer, saving, stream, observer)
