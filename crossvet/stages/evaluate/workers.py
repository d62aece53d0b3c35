"""Grades on many threads. The work itself is in the jailed processes that they wait for."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

from crossvet.engine.machine import usable_cores
from crossvet.sandbox.pool import Sandbox

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD = 512  # for each worker, so that one slow answer idles no other


def _pinning(workers: int) -> Callable[[], None] | None:
    """A worker and its jails take turns, and waking one on the same core is quicker.

    Only if all the cores are ours: otherwise the scheduler knows better which are free.
    """
    if not hasattr(os, "sched_setaffinity") or workers != usable_cores():
        return None
    cores = list(os.sched_getaffinity(0))
    return lambda: os.sched_setaffinity(0, [cores.pop()])


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], sandbox: Sandbox, parallel: int | None
) -> Generator[Result, None, None]:
    """Closes the sandbox at the end. `Executor.map` would read all the items into memory."""
    workers = parallel or usable_cores()
    executor = ThreadPoolExecutor(workers, initializer=_pinning(workers))
    futures: deque[Future[Result]] = deque()
    try:
        with closing(sandbox):
            for item in items:
                futures.append(executor.submit(work, item))
                if len(futures) >= workers * _AHEAD:
                    yield futures.popleft().result()
            while futures:
                yield futures.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)
