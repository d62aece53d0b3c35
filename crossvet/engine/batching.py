"""Batches for engines that run a fixed set of prompts at a time."""

from collections.abc import Callable, Hashable, Iterator, Sequence

from crossvet.engine.protocol import Completion, Request

DEFAULT_BATCH_SIZE = 32


def in_batches(
    requests: Sequence[Request],
    size: int,
    run: Callable[[list[Request]], Iterator[Completion]],
    group: Callable[[Request], Hashable] = lambda _: None,
) -> Iterator[Completion]:
    """Run prompts of like length together, and never two of different groups.

    The longest go first, so that a device which is too small shows it at once.
    """
    groups: dict[Hashable, list[Request]] = {}
    for request in sorted(requests, key=lambda request: -len(request.token_ids)):
        groups.setdefault(group(request), []).append(request)
    for members in groups.values():
        for start in range(0, len(members), size):
            yield from run(members[start : start + size])
