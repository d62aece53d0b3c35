"""`crossvet audit`: did recorded answers come from this model, with these params, at that precision?"""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import compress, cycle, islice
from pathlib import Path
from typing import Any

from crossvet.decoding.params import FIRST_NAMES, Params, derive_seed
from crossvet.decoding.params_file import load_params
from crossvet.engine.protocol import Runtime, Target
from crossvet.engine.registry import find_runtime
from crossvet.engine.targets import checked_target
from crossvet.errors import InputError, first_line, suggest
from crossvet.files import StrPath, validating
from crossvet.observer import Observer, logs_relayed, progress
from crossvet.predictions.evidence import Evidence, gather
from crossvet.predictions.passages import Answer, Passage, fitting, original_target, written_rows
from crossvet.predictions.precisions import NOISE, noise_of
from crossvet.predictions.reader import check_predicts
from crossvet.predictions.verdict import REACH, Verdict, Weighing
from crossvet.records.rows import AnswerRow
from crossvet.stages.compare.engine_arguments import shared_keys
from crossvet.stages.interview.interviewer import Interviewer

_UNRECORDED_PRECISION = "bfloat16"
_CONTROL_ANSWERS = 32
_FEW_TOKENS = 1000


@dataclass(frozen=True)
class AuditedRun:
    file: Path
    model: str
    claims: str
    answers: int
    tokens: int
    same_top: float
    regret: float
    z: float | None
    """None for a greedy run."""
    verdict: Verdict
    evidence: str


@dataclass(frozen=True)
class Audit:
    runs: Sequence[AuditedRun]

    def to_json(self) -> dict[str, Any]:
        return {"runs": [vars(run) | {"file": str(run.file)} for run in self.runs]}


def audit(
    files: StrPath | Iterable[StrPath],
    *,
    model: StrPath | Target | None = None,
    claims: str | None = None,
    overrides: Mapping[str, object] | None = None,
    limit: int | None = None,
    runtime: str = "transformers",
    device: str | None = None,
    trust_remote_code: bool = False,
    observer: Observer | None = None,
) -> Audit:
    """Have the rows' model, or else `model`, read each file's answers in float32, and judge them.

    `claims` is the precision that the runs are said to have, and `overrides` is `--set`.
    """
    observer, adapter = observer or Observer(), find_runtime(runtime)
    check_predicts(adapter)
    if claims is not None and noise_of(claims) is None:
        raise InputError(f"Unknown --claims {claims}. {suggest(claims, [*NOISE, 'Q8_0', 'Q4_K_M'])}")
    paths = map(Path, [files] if isinstance(files, str | os.PathLike) else files)
    runs = [_Run(path, model, claims, overrides, limit, observer) for path in paths]
    if not runs:
        raise InputError("There is nothing to audit. Give files that `crossvet interview` wrote.")
    results: dict[_Run, AuditedRun] = {}
    for target in {repr(run.target): run.target for run in runs}.values():
        own = replace(
            target,
            device=device or target.device,
            trust_remote_code=trust_remote_code or target.trust_remote_code,
        )
        with logs_relayed(observer), closing(_reference(adapter, own, model is None, observer)) as reference:
            results |= {run: run.audited(reference, observer) for run in runs if run.target == target}
    return Audit([results[run] for run in runs])


def _reference(runtime: Runtime, target: Target, is_from_rows: bool, observer: Observer) -> Interviewer:
    try:
        return Interviewer(runtime, checked_target(runtime, target), [], observer)
    except InputError as error:
        if not is_from_rows:
            raise
        if not target.revision:
            raise InputError(
                f"The rows' model cannot be the reference: {first_line(error)}. "
                "Name the original with --model."
            ) from error
    reference = _reference(runtime, replace(target, revision=None), True, observer)
    observer.warn(f"{target.model} was not found at the rows' revision, so its present one is the reference.")
    return reference


class _Run:
    """A file's answers, and what they claim."""

    def __init__(
        self,
        path: Path,
        model: StrPath | Target | None,
        claims: str | None,
        overrides: Mapping[str, object] | None,
        limit: int | None,
        observer: Observer,
    ) -> None:
        self._path = path
        found = written_rows(path, limit, observer)
        rows, self._answers = [row for row, _ in found], [answer for _, answer in found]
        self._params = self._claimed_params(rows, overrides, observer)
        self._claims = claims or self._claimed_precision(rows)
        self._approximated = sorted(
            {
                key
                for row in rows
                if row.run
                for key, each in row.run.ledger.items()
                if each.status == "approximated"
            }
            - {"seed"}
        )
        if model is None:
            model = self._claimed_model(rows)
        self.target = model if isinstance(model, Target) else Target(os.fspath(model), dtype="fp32")

    def audited(self, reference: Interviewer, observer: Observer) -> AuditedRun:
        reader, params, noise = reference.reader(), self._params, noise_of(self._claims) or 0.0
        passages = [answer.passage(reader.tokenizer) for answer in self._answers]
        fit = fitting(passages, reader.context, observer)
        if not any(fit):
            raise InputError(f"{self._path} has no answer that {reader.name} can read. Check --model.")
        passages = list(compress(passages, fit))

        def evidence_of(passages: Sequence[Passage]) -> Evidence:
            reader.load()
            with progress(observer, f"auditing {self._path.name}", len(passages)):
                return gather(reader, passages, params, REACH * noise, observer)

        weighing = Weighing(evidence_of(passages), params, noise)
        if (
            params.samples
            and weighing.verdict == "differs"
            and not all(each.has_own_ids for each in passages)
        ):
            observer.note(
                f"{self._path} has no token ids. The reference writes answers of its own, to see how much "
                "of the difference comes from tokenising a text again."
            )
            if control := self._control(reference, list(compress(self._answers, fit)), passages):
                weighing = replace(weighing, control=evidence_of(control))
        tokens = sum(weighing.evidence.lengths)
        sentences = [weighing.sentence(self._claims), *self._caveats(weighing.verdict, passages, tokens)]
        return AuditedRun(
            *(self._path, self.target.model, self._claims, len(passages), tokens),
            *(weighing.same_top, weighing.regret, weighing.z, weighing.verdict, " ".join(sentences)),
        )

    def _control(
        self, reference: Interviewer, answers: list[Answer], passages: list[Passage]
    ) -> list[Passage]:
        """The reference's own answers to the same prompts, with their token ids taken away."""
        params, tokenizer = self._params, reference.reader().tokenizer
        limit = min(params.max_new_tokens, 2 * max(len(each.tokens) for each in passages))
        # With the run's own seed, it could draw the very same answers.
        changes = {
            "seed": derive_seed(params.seed, "control"),
            "max_new_tokens": max(limit, params.min_new_tokens),
        }
        spread = answers[:: max(len(answers) // _CONTROL_ANSWERS, 1)]
        prompts = [answer.prompt for answer in islice(cycle(spread), _CONTROL_ANSWERS)]
        rows = reference.answer(prompts, load_params(params, changes))
        texts = (replace(Answer.of(row, row.name), token_ids=None) for row in rows if row.written)
        control = [answer.passage(tokenizer) for answer in texts]
        context = reference.reader().context
        return [
            each
            for each in control
            if each.tokens and not (context and len(each.context + each.tokens) > context)
        ]

    def _caveats(self, verdict: Verdict, passages: Sequence[Passage], tokens: int) -> Iterable[str]:
        if unjudged := sum(len(each.tokens) for each in passages) - tokens:
            yield f"Another {unjudged:,} are not judged, since the text before them splits in two ways."
        if verdict != "differs":
            if tokens < _FEW_TOKENS:
                yield "So few tokens show only a large difference."
            return
        if others := sum(not each.has_own_prompt for each in passages):
            yield f"The engine read other tokens for {others} of the prompts, so check its chat template."
        if self._approximated:
            yield f"The run's ledger says that its engine only approximates {', '.join(self._approximated)}."

    def _claimed_params(
        self, rows: Sequence[AnswerRow], overrides: Mapping[str, object] | None, observer: Observer
    ) -> Params:
        def keys_of(row: AnswerRow) -> dict[str, Any]:
            ledger, dropped = (row.run.ledger, row.run.dropped) if row.run else ({}, [])
            given = shared_keys(row.params) or {key: entry.value for key, entry in ledger.items()}
            return {k: v for k, v in given.items() if k in FIRST_NAMES and k not in dropped and v is not None}

        first = keys_of(rows[0])
        for keys in map(keys_of, rows):
            if mixed := [key for key in first | keys if first.get(key) != keys.get(key) and key != "seed"]:
                raise InputError(
                    f"{self._path} mixes rows that differ in {mixed[0]}. Audit each run by itself."
                )
        if not (first or overrides):
            observer.warn(
                f"{self._path} records no params, so it is taken to be greedy. Give them with --set."
            )
        with validating(f"{self._path}: params"):
            params = load_params(Params.model_validate(first), overrides)
        if params.beams or (params.samples and params.mirostat):
            raise InputError(
                f"{self._path} was written with {'beams' if params.beams else 'Mirostat'}, where a token's "
                "chance depends on more than the text before it. Audit a greedy or sampled run."
            )
        return params

    def _claimed_precision(self, rows: Sequence[AnswerRow]) -> str:
        names = {row.dtype or _UNRECORDED_PRECISION for row in rows}
        if len(names) > 1 or noise_of(name := names.pop()) is None:
            recorded = ", ".join(sorted({str(row.dtype) for row in rows}))
            raise InputError(
                f"{self._path} records its precision as {recorded}, which an audit has no allowance for. "
                f"Give the nearest with --claims: {', '.join(NOISE)}."
            )
        # On llama.cpp, --dtype is that of the cache, and the recorded type is that of the weights.
        asked = str(rows[0].run.options.get("dtype", "")) if rows[0].run else ""
        return max(name, asked, key=lambda each: noise_of(each) or 0)

    def _claimed_model(self, rows: Sequence[AnswerRow]) -> Target:
        models, run = {row.model for row in rows}, rows[0].run
        if len(models) > 1 or None in models:
            raise InputError(f"The rows of {self._path} do not name one model. Name it with --model.")
        options = run.options if run else {}
        return original_target(
            rows[0].model, run and run.revision, options.get("tokenizer"), options.get("adapter")
        )
