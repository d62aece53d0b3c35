"""What this machine has and lacks."""

import os
import platform
from collections.abc import Iterator

from crossvet import __version__
from crossvet.engine.findings import Diagnosable, Finding
from crossvet.engine.registry import find_runtime, runtime_names
from crossvet.errors import CrossvetError, InputError, first_line
from crossvet.languages.readiness import check_language, choose_tier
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
    try:
        tier = choose_tier()
    except CrossvetError as error:
        yield Finding.from_error("sandbox", error)
        tier = "none"  # to go on and look for the interpreters, which runs no answer
    else:
        yield Finding("sandbox", tier)
    for name, language in LANGUAGES.items():
        subject = f"grading {LANGUAGE_TITLES[name]}"
        try:
            check_language(name, tier)
        except InputError as error:
            yield Finding.from_error(subject, error)
        else:
            yield Finding(subject, language.program().title)
