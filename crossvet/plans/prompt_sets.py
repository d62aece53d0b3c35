"""A plan's prompts: its input files, or each of its suites in each of its templates."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path

from crossvet.observer import Observer
from crossvet.plans.plan import LoadedPlan
from crossvet.plans.selectors import Coordinates
from crossvet.stages.interview.prompts import Prompts
from crossvet.stages.prepare.prepare import Asked, prepare_suite
from crossvet.suites.finding import load_suite, suite_names
from crossvet.suites.suite import Suite


@dataclass(frozen=True)
class PromptSet:
    coordinates: Coordinates
    _make: Callable[[], Prompts]

    @cached_property
    def prompts(self) -> Prompts:
        """Made on first use, since a suite may be excluded from a template that it does not fit."""
        return self._make()


def prompt_sets(plan: LoadedPlan, folder: Path | None, observer: Observer) -> list[PromptSet]:
    keys = plan.keys

    def paths(text: str, key: str) -> tuple[str, str | None]:
        """Of `FILE:TEMPLATEOUT`."""
        first, _, second = text.rpartition(":")
        if first and not os.path.lexists(plan.path(text, key)):
            return plan.path(first, key), plan.path(second, key)
        return plan.path(text, key), keys.templateout and plan.path(keys.templateout, "templateout")

    @cache
    def suite(text: str) -> Suite:
        return load_suite(text if text in suite_names() else plan.path(text, "suites"), keys.tidy)

    def prepared(source: str, text: str) -> Prompts:
        template, templateout = paths(text, "templates")
        given = template if "templates" in keys.model_fields_set else None
        asked = Asked(
            given, ",".join(keys.languages) or None, keys.chat, keys.test, keys.limit, keys.tidy, keys.system
        )
        asked.check(list(map(suite, keys.suites)))
        result = prepare_suite(suite(source), asked, None, folder)
        observer.note(result.summary)
        templateout = None if suite(source).is_multiple_choice else templateout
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
            {"template": _names(template), "suite": _names(source)}, partial(prepared, source, template)
        )
        for source, template in product(keys.suites, keys.templates)
    ]


def _names(text: str) -> list[str]:
    first = text.partition(":")[0]
    return [text, first, Path(first).stem]
