"""A Ray cluster as the place where a plan runs: joining it, and what each model asks of it."""

import logging
import math
import os
from collections.abc import Collection, Sequence

import ray

from crossvet.engine.common import gpu_shares
from crossvet.engine.registry import find_runtime
from crossvet.errors import InputError, first_line
from crossvet.observer import Observer
from crossvet.plans.cells import Cell, ledgers_of
from crossvet.plans.cluster_grading import check_a_worker, grade_on_cluster
from crossvet.plans.cluster_models import Replicas
from crossvet.plans.execution import Backend
from crossvet.plans.workers import WorkerSpec
from crossvet.stages.interview.work import ModelWorker

_FEWEST_FOR_A_REPLICA = 32  # a smaller share of the answers does not repay loading the model again


class Cluster(Backend):
    width = 64

    def __init__(self, address: str, autoscaling: bool, observer: Observer) -> None:
        if address.startswith(("ray://", "http://", "https://")):
            raise InputError(
                f"--ray {address}: answers cannot stream through Ray's client or dashboard. "
                "Run crossvet on a node of the cluster, with --ray auto or the head's HOST:PORT."
            )
        self.graders = grade_on_cluster
        self._autoscaling = autoscaling
        self._observer = observer
        self._workers = 1
        self._is_ours = not ray.is_initialized()
        if self._is_ours:
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            options = {"include_dashboard": False} if address == "local" else {}
            try:
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
            except (ConnectionError, RuntimeError, ValueError) as error:
                raise InputError(
                    f"--ray {address}: {first_line(error)}. "
                    "Give the head's HOST:PORT, auto, or local to start Ray here."
                ) from error

    def check(self, specs: Sequence[WorkerSpec], languages: Collection[str], unsafe_no_sandbox: bool) -> None:
        self._workers = len(specs)
        if self._autoscaling:
            return
        for spec in specs:
            cpus, gpus = _needs(spec)
            if not _capacity(cpus, gpus):
                raise InputError(
                    f"{spec.target.model} on {spec.runtime} asks for {cpus:g} CPUs and {gpus:g} GPUs, which "
                    "no node has. Lower `cpus` or `gpus` in the plan, "
                    "or say `autoscaling: true` to wait for one."
                )
        if not _capacity(1, 0):
            raise InputError(
                "No node of the cluster has a CPU for grading. Add one, or say `autoscaling: true`."
            )
        check_a_worker(languages, unsafe_no_sandbox)

    def start(self, spec: WorkerSpec, cells: Sequence[Cell], observer: Observer) -> ModelWorker:
        return Replicas(spec, ledgers_of(cells), self._replicas(spec, cells), *_needs(spec), observer)

    def can_hold(
        self, groups: Sequence[tuple[WorkerSpec, Sequence[Cell]]], held: Sequence[ModelWorker]
    ) -> bool:
        """Ray chooses the nodes, so each replica counts as the largest, and grading as one more."""
        count = sum(self._replicas(*group) for group in groups)
        cpus, gpus = map(max, zip(*(_needs(spec) for spec, _ in groups), strict=True))
        all_fit = not (cpus or gpus) or _capacity(cpus, gpus) >= count
        grading_fits = not cpus or _capacity(max(cpus, 1), 0) > count
        return all_fit and grading_fits

    def close(self) -> None:
        if self._is_ours:
            ray.shutdown()

    def _replicas(self, spec: WorkerSpec, cells: Sequence[Cell]) -> int:
        worthwhile = math.ceil(max(cell.job.answers for cell in cells) / _FEWEST_FOR_A_REPLICA)
        return spec.replicas or min(worthwhile, max(1, _capacity(*_needs(spec)) // self._workers))


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _needs(spec: WorkerSpec) -> tuple[float, float]:
    """The CPUs and GPUs of one replica. An engine on a CPU takes a whole node, since it uses every core."""
    target, options = spec.target, find_runtime(spec.runtime).options
    is_elsewhere = bool(target.base_url) or not {"device", "gpusplit"} & set(options)
    wants_gpu = target.device.startswith("cuda") if target.device else any("GPU" in node for node in _nodes())
    gpus = spec.gpus
    if gpus is None:
        gpus = 0 if is_elsewhere else len(gpu_shares(target)) or int(wants_gpu)
    if spec.cpus is not None:
        return spec.cpus, gpus
    whole_node = min((node["CPU"] for node in _nodes() if node.get("CPU")), default=1)
    return 1 if gpus or is_elsewhere else whole_node, gpus


def _capacity(cpus: float, gpus: float) -> int:
    """How many such replicas the cluster could hold."""
    needs = {name: amount for name, amount in (("CPU", cpus), ("GPU", gpus)) if amount}
    return sum(
        min((int(node.get(name, 0) / amount) for name, amount in needs.items()), default=1)
        for node in _nodes()
    )
