"""What this machine has and lacks."""

import os
import platform
from collections.abc import Iterator

from crossvet import __version__
from crossvet.engine.findings import Diagnosable, Finding
from crossvet.engine.registry import find_runtime, runtime_names
from crossvet.errors import InputError, first_line
from crossvet.grading.readiness import check_language
from crossvet.languages.registry import LANGUAGES
from crossvet.records.rows import LANGUAGE_TITLES


def examine() -> Iterator[Finding]:
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    yield Finding("crossvet", f"{__version__}, {machine}")
    for name in runtime_names():
        try:
            runtime = find_runtime(name)
            yield from (
                runtime.diagnose() if isinstance(runtime, Diagnosable) else [Finding(name, "installed")]
            )
        except Exception as error:  # a broken installation is what the user came to find
            yield Finding(name, f"broken: {first_line(error)}", "Install it again.")
    for name, language in LANGUAGES.items():
        subject = f"grading {LANGUAGE_TITLES[name]}"
        try:
            check_language(name)
        except InputError as error:
            yield Finding.from_error(subject, error)
        else:
            yield Finding(subject, f"{language.program().title}, in the Landlock and seccomp sandbox")
