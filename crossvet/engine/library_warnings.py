"""Passes on what transformers warns of while it loads a model, such as a fallback to another precision."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

# A warning is passed on unless it is known to change no answer. crossvet checks the load report itself,
# and takes no sampling defaults from a model.
_HARMLESS = re.compile(
    r"deprecat|LOAD REPORT|generation flags|generation.?config|fast path|slower|fall(s|ing) back to (its )?"
    r"(reference|torch|PyTorch)|PyTorch was not found|legacy behaviou?r|will NOT tie them|meta device",
    re.IGNORECASE,
)
_LONGEST = 400

_log = logging.getLogger("crossvet")


class _Relay(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        message = " ".join(record.getMessage().split())
        if not _HARMLESS.search(message):
            _log.warning("transformers says: %s", message[:_LONGEST])


@contextmanager
def transformers_warnings() -> Iterator[None]:
    from transformers.utils.logging import get_logger

    logger = get_logger()
    level, handlers = logger.level, logger.handlers
    if logger.isEnabledFor(logging.INFO):  # the user has asked for all of its log
        yield
        return
    logger.setLevel(logging.WARNING)
    logger.handlers = [_Relay()]
    try:
        yield
    finally:
        logger.setLevel(level)
        logger.handlers = handlers
