"""A cache of converted models that an interrupted conversion cannot poison."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from crossvet.engine.hub import ModelFiles
from crossvet.files import cache_folder, digest


def convert_once(engine: str, files: ModelFiles, settings: object, convert: Callable[[Path], None]) -> Path:
    """The converted model's folder. `convert` writes a new one, which gets its name only when whole."""
    key = digest([str(files.folder.resolve()), files.revision, settings])
    folder = cache_folder() / engine / f"{Path(files.name).name}-{key}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            unfinished = Path(f"{folder}.unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)  # a killed conversion leaves it behind
            try:
                convert(unfinished)
                unfinished.rename(folder)
            finally:
                shutil.rmtree(unfinished, ignore_errors=True)
    return folder
