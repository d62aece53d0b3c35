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
from crossvet.engine.protocol import Runtime, Target
from crossvet.engine.registry import find_runtime
from crossvet.errors import InputError
from crossvet.observer import Observer
from crossvet.plans.plan import LoadedPlan, ModelEntry, RuntimeEntry, Settings
from crossvet.plans.prompt_sets import prompt_sets
from crossvet.plans.selectors import Coordinates, Selectors
from crossvet.stages.interview.job import Job
from crossvet.stages.interview.resuming import MAY_CHANGE
from crossvet.stages.interview.setup import Decoding, checked_target, resumable_info


@dataclass(frozen=True)
class Seat:
    """One loading of a model, which serves several cells."""

    runtime: str
    target: Target
    label: str | None = None
    python: str | None = None
    gpus: float | None = None
    cpus: float | None = None
    replicas: int | None = None

    @property
    def lack(self) -> str | None:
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
    seat: Seat
    job: Job
    name: str = ""
    is_baseline: bool = False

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
    """Writes the prompts into `folder`. The cells of a seat stand together."""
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
            seat = _seat(plan, model, runtime, adapter, settings)
            is_set_by_flag = "seed" in plan.flags.set and not plan.overrides("seeds")
            overrides = settings.set | ({} if seed is None or is_set_by_flag else {"seed": seed})
            decoding = Decoding.settle(
                adapter,
                seat.target,
                source,
                overrides=overrides,
                drop=settings.drop,
                strict=keys.strict,
                scores=prompts.prompts.are_choices,
                observer=observer,
            )
            job = Job(
                seat.runtime,
                seat.target,
                prompts.prompts,
                decoding,
                keys.iterations,
                seat.label,
                resumable_info(adapter),
            )
            cell = Cell(coordinates, seat, job)
            cells.setdefault(cell.job.fingerprint(f"{seat} {decoding.name} {prompts.prompts.path}"), cell)
    selectors.check_each_was_met()
    if not cells:
        raise InputError(f"{plan.place}: the exclusions leave no cell. Remove one.")
    if len(keys.seeds) > 1 and not any(cell.job.decoding.ledger.params.samples for cell in cells.values()):
        observer.warn("Nothing in this plan samples, so its seeds will all give the same answers.")
    named = _named(list(_told_apart(_with_varied_info_fixed(list(cells.values())))))
    baseline = selectors.baseline([cell.coordinates for cell in named])
    return [replace(cell, is_baseline=index == baseline) for index, cell in enumerate(named)]


def by_seat(cells: Sequence[Cell]) -> list[tuple[Seat, list[Cell]]]:
    groups: defaultdict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        groups[repr(cell.seat)].append(cell)
    return [(group[0].seat, group) for group in groups.values()]


def ledgers_of(cells: Sequence[Cell]) -> list[Ledger]:
    return [cell.job.decoding.ledger for cell in cells]


def _adapter(plan: LoadedPlan, runtime: RuntimeEntry) -> Runtime:
    try:
        return find_runtime(runtime.name)
    except InputError as error:
        if plan.overrides("runtimes"):
            raise
        raise InputError(f"{plan.place}: {error}") from error


def _settings(plan: LoadedPlan, model: ModelEntry, runtime: RuntimeEntry, precision: str | None) -> Settings:
    axis = Settings(quant=precision) if precision else Settings()
    return plan.keys.under(model).under(runtime).under(axis).under(plan.flags)


def _seat(
    plan: LoadedPlan, model: ModelEntry, runtime: RuntimeEntry, adapter: Runtime, settings: Settings
) -> Seat:
    options = {field.name: getattr(settings, field.name) for field in fields(Target)[1:]}
    options |= {key: plan.path(options[key], key) for key in ("tokenizer", "adapter") if options[key]}
    name = model.name if settings.base_url else plan.path(model.name, "models")
    python = runtime.python and os.path.expanduser(plan.path(runtime.python, "python"))  # noqa: PTH111
    target = checked_target(adapter, Target(name, **options))
    return Seat(adapter.name, target, runtime.label, python, settings.gpus, settings.cpus, settings.replicas)


def _with_varied_info_fixed(cells: Sequence[Cell]) -> list[Cell]:
    """A setting that tells a plan's cells apart is not one that a cell may go on with another value of."""
    seats = [seat for seat, _ in by_seat(cells)]

    def is_shared(key: str, own: Seat) -> bool:
        name = (own.runtime, own.label, own.target.model)
        alike = (seat for seat in seats if (seat.runtime, seat.label, seat.target.model) == name)
        return all(seat.target.info.get(key) == own.target.info.get(key) for seat in alike)

    return [
        replace(
            cell,
            job=replace(
                cell.job, resumable_info=[k for k in cell.job.resumable_info if is_shared(k, cell.seat)]
            ),
        )
        for cell in cells
    ]


def _told_apart(cells: Sequence[Cell]) -> Iterator[Cell]:
    """Labels the cells that would otherwise take each other's answers for their own."""
    alike: defaultdict[str, list[Mapping[str, object]]] = defaultdict(list)
    for cell in cells:
        alike[cell.job.fingerprint(cell.seat.target.revision or "")].append(_unrecorded(cell.seat))
    for cell in cells:
        others = alike[cell.job.fingerprint(cell.seat.target.revision or "")]
        own = _unrecorded(cell.seat).items()
        if words := [f"{key}={value}" for key, value in own if any(each[key] != value for each in others)]:
            label = " ".join([cell.seat.label or cell.seat.runtime, *words])
            coordinates = {**cell.coordinates, "runtime": [label, *cell.coordinates["runtime"]]}
            cell = Cell(coordinates, replace(cell.seat, label=label), replace(cell.job, label=label))
        yield cell


def _unrecorded(seat: Seat) -> dict[str, object]:
    return {
        **{key: getattr(seat.target, key) for key in MAY_CHANGE},
        **{key: getattr(seat, key) for key in ("python", "gpus", "cpus", "replicas")},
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
