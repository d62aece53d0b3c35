"""Starts a command from a launcher script in the checkout."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path


def launch(command: str) -> None:
    """Run `crossvet COMMAND`, in the checkout's `.venv` if this Python does not have crossvet."""
    # `crossvet` itself always imports, since it lies beside the launcher.
    if find_spec("crossvet_runtimes") is None:
        script = Path(__file__).resolve().parent.parent / ".venv" / "bin" / "crossvet"
        if not script.exists():
            sys.stderr.write("Error: crossvet is not installed. Run `make install` in the checkout.\n")
            sys.exit(2)
        os.execv(script, [str(script), command, *sys.argv[1:]])

    from crossvet.cli.main import main

    main([command, *sys.argv[1:]], prog_name="crossvet")
