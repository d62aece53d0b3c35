"""What `crossvet doctor` reports."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec

from crossvet.engine.registry import how_to_install
from crossvet.errors import CrossvetError


@dataclass(frozen=True)
class Finding:
    subject: str
    found: str
    fix: str | None = None
    """None when nothing is lacking."""

    @classmethod
    def from_error(cls, subject: str, error: CrossvetError) -> "Finding":
        """An error's first sentence is its cause, and the rest is the next step."""
        found, _, fix = str(error).partition(". ")
        return cls(subject, found, fix)


_distributions = cache(packages_distributions)


def package_finding(extra: str, *modules: str, subject: str | None = None) -> Finding:
    if missing := [module for module in modules if find_spec(module) is None]:
        return Finding(subject or extra, f"{', '.join(missing)} not installed", how_to_install(extra))
    names = (name for module in modules for name in _distributions().get(module, [])[:1])
    return Finding(subject or extra, ", ".join(f"{name} {version(name)}" for name in names))
