"""What crossvet adds to each of vLLM's processes, by name: a handler for its log and a method for workers."""

import logging
import multiprocessing
import re
import sys
from typing import Any

# vLLM warns mostly of speed and of the machine. These are about the numbers that the model computes.
_TELLING = re.compile(r"(?i)casting|dtype|precision|accuracy|fp8|fp4|quantiz|scaling factor|not (be )?loaded")
# The last comes once for each weight, after one warning that the model is cast.
_IDLE = re.compile(r"(?i)sub-?optimal|default moe config|deprecat|failed to import|attempted to load weight")


class TellingWarnings(logging.StreamHandler):  # type: ignore[type-arg]
    """Shows errors as they are, and passes on the warnings that bear on answers."""

    def emit(self, record: logging.LogRecord) -> None:
        message = " ".join(record.getMessage().split())
        if record.levelno >= logging.ERROR:
            print(self.format(record), file=sys.stderr)  # noqa: T201
        elif _TELLING.search(message) and not _IDLE.search(message):
            if multiprocessing.parent_process():  # a worker has no way to the observer
                print(f"Warning: vLLM says: {message}", file=sys.stderr)  # noqa: T201
            else:
                logging.getLogger("crossvet").warning("vLLM says: %s", message)


class WorkerChecks:
    model_runner: Any

    def unplaced_adapter_weights(self, adapter_id: int) -> list[str]:
        """vLLM passes over the parts of an adapter that match no layer."""
        manager = self.model_runner.lora_manager._adapter_manager
        layers = tuple(f"{name}." for name in manager.modules)
        return [name for name in manager.get_adapter(adapter_id).loras if not f"{name}.".startswith(layers)]
