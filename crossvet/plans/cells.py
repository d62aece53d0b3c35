"""Expands a plan into its cells, and checks all that can be checked without a model."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from pathlib import Path

from crossvet.decoding.ledger import Ledger
from crossvet.decoding.params_file import params_name
from crossvet.engine.abilities import Abilities
from crossvet.engine.protocol import Runtime, Target
from crossvet.engine.registry import find_runtime
from crossvet.engine.targets import checked_target
from crossvet.errors import InputError
from crossvet.observer import Observer
from crossvet.plans.plan import LoadedPlan, ModelEntry, ModelSettings, RuntimeEntry
from crossvet.plans.prompt_sets import prompt_sets
from crossvet.plans.selectors import Coordinates, Selectors
from crossvet.stages.interview.job import MAY_CHANGE, Job


@dataclass(frozen=True)
class WorkerSpec:
    """How to start a model's worker, which loads the model once and serves several cells."""

    runtime: str
    target: Target
    label: str | None = None
    python: str | None = None
    gpus: float | None = None
    cpus: float | None = None
    replicas: int | None = None

    @property
    def missing(self) -> str | None:
        """What this machine is sure to lack for it."""
        if self.python and not shutil.which(self.python):
            return f"{self.python}: no such Python. Correct the runtime's `python` in the plan."
        path = Path(self.target.model).expanduser()
        is_path = self.target.model.startswith(("/", "./", "../", "~")) and not self.target.base_url
        if is_path and not path.exists():
            return f"{self.target.model}: no such folder or file. Check the path."
        return None


@dataclass(frozen=True, eq=False)
class Cell:
    coordinates: Coordinates
    spec: WorkerSpec
    job: Job
    name: str = ""
    is_baseline: bool = False

    @property
    def seat(self) -> WorkerSpec:
        """The released name of `spec`."""
        return self.spec

    @property
    def warnings(self) -> list[str]:
        decoding = self.job.decoding
        approximated = decoding.ledger.having("approximated")
        return [
            *(
                f"{key} is approximated on {self.job.runtime}: {entry.note}."
                for key, entry in approximated.items()
            ),
            *(f"{key} is dropped." for key in decoding.dropped),
        ]

    def to_json(self) -> dict[str, object]:
        place = {axis: names[0] if names else None for axis, names in self.coordinates.items()}
        seed = self.job.decoding.ledger.params.seed
        return {
            "name": self.name,
            **place,
            "seed": seed,
            "answers": self.job.answers,
            "warnings": self.warnings,
        }


def expand(plan: LoadedPlan, folder: Path | None, observer: Observer) -> list[Cell]:
    """Writes the prompts into `folder`. The cells of a worker stand together."""
    keys, selectors = plan.keys, Selectors(plan)
    cells: dict[str, Cell] = {}
    sets = prompt_sets(plan, folder, observer)
    adapters = {entry.name: _adapter(plan, entry) for entry in keys.runtimes}
    for model, runtime, precision, params, prompts, seed in product(
        keys.models, keys.runtimes, keys.precisions, keys.params, sets, keys.seeds
    ):
        source = plan.path(params, "params") if isinstance(params, str) else params
        adapter, settings = adapters[runtime.name], _settings(plan, model, runtime, precision)
        coordinates = {
            "model": [model.name],
            "runtime": [runtime.label or adapter.name, runtime.name, adapter.name],
            "precision": [each for each in (settings.quant, settings.dtype) if each],
            "params": [params_name(source), *([params] if isinstance(params, str) else [])],
            **prompts.coordinates,
            "seed": [] if seed is None else [str(seed)],
        }
        if not selectors.excludes(coordinates):
            spec = _spec(plan, model, runtime, adapter, settings)
            is_set_by_flag = "seed" in plan.flags.set and not plan.overrides("seeds")
            overrides = settings.set | ({} if seed is None or is_set_by_flag else {"seed": seed})
            decoding = prompts.prompts.method.decoding(
                adapter,
                spec.target,
                source,
                overrides=overrides,
                drop=settings.drop,
                strict=keys.strict,
                observer=observer,
            )
            job = Job(
                spec.runtime,
                spec.target,
                prompts.prompts,
                decoding,
                keys.iterations,
                spec.label,
                Abilities.of(adapter).resumable_info,
            )
            cell = Cell(coordinates, spec, job)
            cells.setdefault(cell.job.fingerprint(f"{spec} {decoding.name} {prompts.prompts.path}"), cell)
    selectors.check_each_was_met()
    if not cells:
        raise InputError(f"{plan.place}: the exclusions leave no cell. Remove one.")
    if len(keys.seeds) > 1 and not any(cell.job.decoding.ledger.params.samples for cell in cells.values()):
        observer.warn("Nothing in this plan samples, so its seeds will all give the same answers.")
    named = _named(list(_told_apart(_with_varied_info_fixed(list(cells.values())))))
    baseline = selectors.baseline([cell.coordinates for cell in named])
    return [replace(cell, is_baseline=index == baseline) for index, cell in enumerate(named)]


def by_worker(cells: Sequence[Cell]) -> list[tuple[WorkerSpec, list[Cell]]]:
    groups: defaultdict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        groups[repr(cell.spec)].append(cell)
    return [(group[0].spec, group) for group in groups.values()]


def ledgers_of(cells: Sequence[Cell]) -> list[Ledger]:
    return [cell.job.decoding.ledger for cell in cells]


def _adapter(plan: LoadedPlan, runtime: RuntimeEntry) -> Runtime:
    try:
        return find_runtime(runtime.name)
    except InputError as error:
        if plan.overrides("runtimes"):
            raise
        raise InputError(f"{plan.place}: {error}") from error


def _settings(
    plan: LoadedPlan, model: ModelEntry, runtime: RuntimeEntry, precision: str | None
) -> ModelSettings:
    axis = ModelSettings(quant=precision) if precision else ModelSettings()
    return plan.keys.under(model).under(runtime).under(axis).under(plan.flags)


def _spec(
    plan: LoadedPlan, model: ModelEntry, runtime: RuntimeEntry, adapter: Runtime, settings: ModelSettings
) -> WorkerSpec:
    options = {field.name: getattr(settings, field.name) for field in fields(Target)[1:]}
    options |= {key: plan.path(options[key], key) for key in ("tokenizer", "adapter") if options[key]}
    name = model.name if settings.base_url else plan.path(model.name, "models")
    python = runtime.python and os.path.expanduser(plan.path(runtime.python, "python"))  # noqa: PTH111
    target = checked_target(adapter, Target(name, **options))
    return WorkerSpec(
        adapter.name, target, runtime.label, python, settings.gpus, settings.cpus, settings.replicas
    )


def _with_varied_info_fixed(cells: Sequence[Cell]) -> list[Cell]:
    """A setting that tells a plan's cells apart is not one that a cell may go on with another value of."""
    specs = [spec for spec, _ in by_worker(cells)]

    def is_shared(key: str, own: WorkerSpec) -> bool:
        name = (own.runtime, own.label, own.target.model)
        alike = (spec for spec in specs if (spec.runtime, spec.label, spec.target.model) == name)
        return all(spec.target.info.get(key) == own.target.info.get(key) for spec in alike)

    return [
        replace(
            cell,
            job=replace(
                cell.job, resumable_info=[k for k in cell.job.resumable_info if is_shared(k, cell.spec)]
            ),
        )
        for cell in cells
    ]


def _told_apart(cells: Sequence[Cell]) -> Iterator[Cell]:
    """Labels the cells that would otherwise take each other's answers for their own."""
    alike: defaultdict[str, list[Mapping[str, object]]] = defaultdict(list)
    for cell in cells:
        alike[cell.job.fingerprint(cell.spec.target.revision or "")].append(_unrecorded(cell.spec))
    for cell in cells:
        others = alike[cell.job.fingerprint(cell.spec.target.revision or "")]
        own = _unrecorded(cell.spec).items()
        if words := [f"{key}={value}" for key, value in own if any(each[key] != value for each in others)]:
            label = " ".join([cell.spec.label or cell.spec.runtime, *words])
            coordinates = {**cell.coordinates, "runtime": [label, *cell.coordinates["runtime"]]}
            cell = Cell(coordinates, replace(cell.spec, label=label), replace(cell.job, label=label))
        yield cell


def _unrecorded(spec: WorkerSpec) -> dict[str, object]:
    return {
        **{key: getattr(spec.target, key) for key in MAY_CHANGE},
        **{key: getattr(spec, key) for key in ("python", "gpus", "cpus", "replicas")},
    }


def _named(cells: Sequence[Cell]) -> list[Cell]:
    """By the model, the runtime and whatever else differs among the cells."""
    places = [{axis: "".join(names[:1]) for axis, names in cell.coordinates.items()} for cell in cells]
    varying = [axis for axis in list(places[0])[2:] if len({place[axis] for place in places}) > 1]
    names = [
        ", ".join(
            [
                f"{place['model']} on {place['runtime']}",
                *(f"{axis} {place[axis]}" for axis in varying if place[axis]),
            ]
        )
        for place in places
    ]
    return [
        replace(cell, name=f"{name} (cell {number})" if names.count(name) > 1 else name)
        for number, (cell, name) in enumerate(zip(cells, names, strict=True), start=1)
    ]
