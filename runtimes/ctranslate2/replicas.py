"""Divides the cores among replicas of a model, which share its weights, and the prompts among them."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import psutil

from crossvet.engine.machine import usable_cores
from crossvet.plugin import Request

_SMALLEST_BATCH = 8  # each replica reads all the weights at every step, which fewer prompts do not repay
_FEWEST_TOKENS = 1024  # that the answers may take, to repay loading the model again


def replicas_for(requests: Sequence[Request], in_flight: int) -> int:
    """As many as leave no core idle. Threads that share a batch spend much of each step waiting."""
    if sum(request.max_new_tokens for request in requests) < _FEWEST_TOKENS:
        return 1
    most = max(min(in_flight, len(requests)) // _SMALLEST_BATCH, 1)
    return max(count for count in range(1, most + 1) if _cores() % count == 0)


def thread_options(replicas: int, info: Mapping[str, Any]) -> dict[str, int]:
    """Left to itself, CTranslate2 takes four threads at most. 0 leaves the choice to OMP_NUM_THREADS."""
    if isinstance(given := info.get("inter_threads"), int) and given > 0:
        replicas = given
    is_left = "OMP_NUM_THREADS" in os.environ and (replicas == 1 or "inter_threads" in info)
    return {"inter_threads": replicas, "intra_threads": 0 if is_left else max(_cores() // replicas, 1)}


def even_batches(requests: list[Request], in_flight: int, replicas: int) -> list[list[Request]]:
    """Rounding depends on the batch, so the batches are settled here, and not by which replica is free."""
    count = len(requests)
    batches = min(math.ceil(count / (in_flight // replicas * replicas)) * replicas, count)
    return [requests[count * n // batches : count * (n + 1) // batches] for n in range(batches)]


def _cores() -> int:
    if "OMP_NUM_THREADS" in os.environ:
        allowed = os.environ["OMP_NUM_THREADS"]
        return max(int(allowed), 1) if allowed.isdecimal() else 1
    return min(usable_cores(), psutil.cpu_count(logical=False) or 1)
