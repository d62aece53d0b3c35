"""A plan's prompts: its input files, or each of its suites in each of its templates."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from pathlib import Path

from crossvet.interviewing.prompts import Prompts
from crossvet.matrix.plan import LoadedPlan
from crossvet.matrix.selectors import Coordinates
from crossvet.observer import Observer
from crossvet.prompting.prepare import prepare
from crossvet.suites.finding import suite_names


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

    def prepared(suite: str, text: str) -> Prompts:
        template, templateout = paths(text, "templates")
        result = prepare(
            suite if suite in suite_names() else plan.path(suite, "suites"),
            template if "templates" in keys.model_fields_set else None,
            languages=",".join(keys.languages) or None,
            chat=keys.chat,
            test=keys.test,
            limit=keys.limit,
            folder=folder,
        )
        observer.note(result.summary)
        return Prompts(result.path, result.rows, templateout).checked(observer)

    if keys.inputs:
        return [
            PromptSet(
                {"template": [], "suite": [text]}, partial(Prompts.read, *paths(text, "inputs"), observer)
            )
            for text in keys.inputs
        ]
    return [
        PromptSet({"template": _names(template), "suite": _names(suite)}, partial(prepared, suite, template))
        for suite, template in product(keys.suites, keys.templates)
    ]


def _names(text: str) -> list[str]:
    first = text.partition(":")[0]
    return [text, first, Path(first).stem]
