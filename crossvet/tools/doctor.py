"""What this machine has and lacks."""

import os
import platform
from collections.abc import Iterator

from crossvet import __version__
from crossvet.engine.abilities import Abilities
from crossvet.engine.findings import Finding
from crossvet.engine.registry import find_runtime, runtime_names
from crossvet.errors import CrossvetError, InputError, first_line
from crossvet.extensions import LANGUAGES
from crossvet.languages.readiness import check_language, choose_tier
from crossvet.records.rows import in_usual_order, language_title


def examine() -> Iterator[Finding]:
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    yield Finding("crossvet", f"{__version__}, {machine}")
    for name in runtime_names():
        try:
            diagnose = Abilities.of(find_runtime(name)).diagnose
            yield from diagnose() if diagnose else [Finding(name, "installed")]
        except Exception as error:  # a broken installation is what the user came to find
            yield Finding(name, f"broken: {first_line(error)}", "Install it again.")
    try:
        tier = choose_tier()
    except CrossvetError as error:
        yield Finding.from_error("sandbox", error)
        tier = "none"  # to go on and look for the interpreters, which runs no answer
    else:
        yield Finding("sandbox", tier)
    for name in in_usual_order(LANGUAGES):
        subject = f"grading {name}"
        try:
            subject = f"grading {language_title(name)}"
            check_language(name, tier)
        except InputError as error:
            yield Finding.from_error(subject, error)
        else:
            yield Finding(subject, LANGUAGES[name].runner().title)
