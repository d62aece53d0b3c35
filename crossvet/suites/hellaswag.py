"""HellaSwag: the start of a description, and several endings for it."""

import re

from pydantic import BaseModel, ConfigDict, Field, model_validator

from crossvet.questions.multiple_choice import MultipleChoice
from crossvet.records.rows import Choice


class HellaSwagEntry(BaseModel):
    model_config = ConfigDict(defer_build=True)

    activity_label: str
    ctx_a: str
    ctx_b: str
    endings: list[str] = Field(min_length=2)
    label: int = Field(ge=0)

    @model_validator(mode="after")
    def _names_an_ending(self) -> "HellaSwagEntry":
        if self.label >= len(self.endings):
            raise ValueError(
                f"'label' is {self.label}, but the endings are numbered 0 to {len(self.endings) - 1}"
            )
        return self

    def question(self, number: int) -> MultipleChoice:
        context = _without_markup(f"{self.activity_label}: {self.ctx_a} {self.ctx_b.capitalize()}")
        choices = tuple(
            Choice(context=context, continuation=f" {ending}", text=ending)
            for ending in map(_without_markup, self.endings)
        )
        return MultipleChoice(f"HellaSwag/{number}", context, choices, self.label, is_normalised=True)


def _without_markup(text: str) -> str:
    """WikiHow's marks go, in the order that published scores depend on."""
    text = text.strip().replace(" [title]", ". ")
    # An unclosed bracket is matched too, or each of many would be tried to the end of the line.
    text = re.sub(r"\[[^\]\n]*(\])?", lambda mark: "" if mark[1] else mark[0], text)
    return text.replace("  ", " ")
