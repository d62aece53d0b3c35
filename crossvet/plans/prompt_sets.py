"""A plan's prompts: its input files, or each of its suites in each of its templates."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path

from crossvet.observer import Observer
from crossvet.plans.plan import LoadedPlan
from crossvet.plans.selectors import Coordinates
from crossvet.stages.interview.prompts import Prompts
from crossvet.stages.prepare.prepare import PrepareFlags, prepare_suite
from crossvet.suites.finding import suite_names
from crossvet.suites.suite import Suite


@dataclass(frozen=True)
class PromptSet:
    coordinates: Coordinates
    _make: Callable[..., Prompts]
    _suite: Callable[[], Suite | None] = lambda: None

    @cached_property
    def prompts(self) -> Prompts:
        """Made on first use, since a suite may be excluded from a template that it does not fit."""
        return self._make()

    @property
    def suite(self) -> Suite | None:
        """None for a file of prompts."""
        return self._suite()

    def made_from(self, suite: Suite, folder: Path) -> Prompts:
        """For other questions of an endless suite, in the same template."""
        return self._make(suite, folder)


def prompt_sets(plan: LoadedPlan, folder: Path | None, observer: Observer) -> list[PromptSet]:
    keys = plan.keys
    given = keys.templates[0] if "templates" in keys.model_fields_set else None
    languages = ",".join(keys.languages) or None
    flags = PrepareFlags(
        given, languages, keys.chat, keys.test, keys.limit, keys.tidy, keys.system, keys.suite_set
    )

    def paths(text: str, key: str) -> tuple[str, str | None]:
        """Of `FILE:TEMPLATEOUT`."""
        first, _, second = text.rpartition(":")
        if first and not os.path.lexists(plan.path(text, key)):
            return plan.path(first, key), plan.path(second, key)
        return plan.path(text, key), keys.templateout and plan.path(keys.templateout, "templateout")

    @cache
    def suites() -> dict[str, Suite]:
        sources = [text if text in suite_names() else plan.path(text, "suites") for text in keys.suites]
        return dict(zip(keys.suites, flags.load(sources), strict=True))

    def suite_of(source: str) -> Suite:
        return suites()[source]

    def prepared(source: str, text: str, suite: Suite | None = None, folder: Path | None = folder) -> Prompts:
        template, templateout = paths(text, "templates")
        suite = suite or suite_of(source)
        own = replace(flags, template=flags.template and template)
        result = prepare_suite(suite, own, None, folder, observer)
        observer.note(result.summary)
        templateout = None if "templateout" in suite.unused_flags else templateout
        return Prompts(result.path, result.rows, templateout).checked(observer)

    if keys.inputs:
        return [
            PromptSet(
                {"template": [], "suite": [text]}, partial(Prompts.read, *paths(text, "inputs"), observer)
            )
            for text in keys.inputs
        ]
    return [
        PromptSet(
            {"template": _names(template), "suite": _names(source)},
            partial(prepared, source, template),
            partial(suite_of, source),
        )
        for source, template in product(keys.suites, keys.templates)
    ]


def _names(text: str) -> list[str]:
    first = text.partition(":")[0]
    return [text, first, Path(first).stem]
