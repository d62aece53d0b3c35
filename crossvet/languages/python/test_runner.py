"""Runs inside the sandbox: an answer with its tests, by pytest if they have names and else as a script."""

import json
import os
import re
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from crossvet.languages.python import as_a_script
from crossvet.languages.python.trial import Trial

_WITH_PYTEST = f"{__package__}.with_pytest"  # which can be imported only once the packages can be found


def preload(*package_paths: str) -> None:
    as_a_script.preload(*package_paths)
    if os.environ.pop("WITH_PYTEST", ""):
        import_module(_WITH_PYTEST).warm_up()


def main(job_text: str) -> int:
    job = json.loads(job_text)
    as_a_script.begin((tests := job.pop("tests"))[0])
    trial = Trial(os.read(3, 100).decode().strip(), **job)
    if trial.compile(tests):
        sys.modules.pop(Path(trial.solution).stem, None)  # it may have the name of a standard module
        sys.path.insert(0, str(Path(trial.solution).parent))
        sys.meta_path.insert(0, trial)
        if not any(file.has_named_tests for file in trial.tests.values()):
            _run_as_scripts(trial)
        elif job["entry_point"] and (failure := _run_as_a_script(trial, *trial.tests)):
            trial.tell(**failure)
        else:
            import_module(_WITH_PYTEST).run(trial)
        if trial.watcher.cheat:
            trial.tell(cause="wrong_result", detail=str(trial.watcher.cheat))
    trial.tell(is_done=True, was_used=trial.was_used)
    return 0


def _run_as_scripts(trial: Trial) -> None:
    names = {path: Path(path).name if len(trial.tests) > 1 else "" for path in trial.tests}
    trial.tell(tests=list(names.values()))
    for path, name in names.items():
        trial.tell(test=name, **_run_as_a_script(trial, path))


def _run_as_a_script(trial: Trial, path: str) -> dict[str, str]:
    """Its failure, if any."""
    module = ModuleType(Path(path).stem)
    module.__file__ = path
    sys.modules[module.__name__] = sys.modules["__main__"] = module
    try:
        with trial.noting_use():
            trial.exec_module(module, as_main=True)
    except BaseException as error:
        is_clean_exit = isinstance(error, SystemExit) and not error.code
        may_exit = re.search(r"exit\(|SystemExit", trial.tests[path].source)
        if not (is_clean_exit and may_exit and not trial.came_from_the_answer(error)):
            return trial.failure(error)
    return {}
