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
    trial = Trial(os.read(3, 100).decode().strip(), job["solution"], job["entry_point"], job["is_stand_in"])
    as_a_script.begin(job["tests"][0])
    if trial.compile(job["tests"]):
        sys.path.insert(0, str(Path(trial.solution).parent))
        sys.meta_path.insert(0, trial)
        if any(file.has_named_tests for file in trial.tests.values()):
            import_module(_WITH_PYTEST).run(trial)
        else:
            _run_as_scripts(trial)
        if trial.watcher.cheat:
            trial.tell(cause="wrong_result", detail=str(trial.watcher.cheat))
    trial.tell(is_done=True, was_used=trial.was_used)
    return 0


def _run_as_scripts(trial: Trial) -> None:
    names = {path: Path(path).name if len(trial.tests) > 1 else "" for path in trial.tests}
    trial.tell(tests=list(names.values()))
    for path, file in trial.tests.items():
        module = ModuleType(Path(path).stem)
        module.__file__, outcome = path, {}
        sys.modules[module.__name__] = sys.modules["__main__"] = module
        try:
            with trial.noting_use():
                trial.exec_module(module, as_main=True)
        except BaseException as error:
            is_clean_exit = isinstance(error, SystemExit) and not error.code
            is_theirs = re.search(r"exit\(|SystemExit", file.source) and not trial.came_from_the_answer(error)
            outcome = {} if is_clean_exit and is_theirs else trial.failure(error)
        trial.tell(test=names[path], **outcome)
