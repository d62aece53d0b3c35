"""The key `Types`, which says what a function takes and returns in a way that any language can follow."""

import re

from pydantic import BaseModel, ConfigDict, field_validator

_WRAPPED = re.compile(r"list\[(.*)\]|dict\[str,(.*)\]")
_LONGEST = 200


class Types(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    args: tuple[str, ...]
    returns: str

    @field_validator("args", "returns")
    @classmethod
    def _are_known(cls, given: str | tuple[str, ...]) -> str | tuple[str, ...]:
        for text in [given] if isinstance(given, str) else given:
            if len(text) > _LONGEST or not _is_type(re.sub(r"\s*([][,|])\s*", r"\1", text.strip())):
                raise ValueError(
                    f"'{text[:_LONGEST]}' is not a type. Use int, float, bool, str, list[T], dict[str, T] "
                    "or T | None, in quotes"
                )
        return given


def _is_type(text: str) -> bool:
    text = text.removesuffix("|None")
    if wrapped := _WRAPPED.fullmatch(text):
        return _is_type(wrapped[1] or wrapped[2] or "")
    return text in ("int", "float", "bool", "str")
