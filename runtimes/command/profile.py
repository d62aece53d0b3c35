"""A profile: how to call a program, and how to find the answer in what it prints."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    model_validator,
)

from crossvet.decoding.params import FIRST_NAMES
from crossvet.errors import suggest
from crossvet.files import digest, find_file, parse_json, read_text, validating
from crossvet.plugin import Params


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("an argument cannot hold a NUL character")
    return text


Argument = Annotated[str, AfterValidator(_without_nul)]
Word = Annotated[str, Field(min_length=1), AfterValidator(_without_nul)]

_NO_FLAG = (
    *("do_sample", "stop", "stop_seqs", "stop_after_code", "stop_on_repeat"),
    *("num_return_sequences", "chat_template_kwargs", "reasoning_marks"),
)
_FLAG_KEYS = [key for key in dict.fromkeys(FIRST_NAMES.values()) if key not in _NO_FLAG]


class Profile(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    program: Word
    arguments: list[Argument] = []
    prompt: Word = "stdin"
    flags: dict[str, Word] = {}
    differences: dict[str, Word] = {}
    off: dict[str, FiniteFloat] = {}
    limit_counts_prompt: bool = False
    echoes_prompt: bool = False
    end_marker: str = ""
    end_text: str = ""
    trailer: str = ""
    logs_when_done: str = ""
    unbuffered: bool = False
    attempts: Annotated[int, Field(ge=1, le=100)] = 1
    version_flag: Word | None = None

    @model_validator(mode="after")
    def _fields_agree(self) -> "Profile":
        if self.prompt not in ("stdin", "argument") and not self.prompt.startswith("-"):
            raise ValueError("'prompt' must be stdin, argument, or a flag such as -p")
        for key in self.flags:
            if key not in _FLAG_KEYS:
                raise ValueError(f"'{key}' cannot have a flag ({suggest(key, _FLAG_KEYS).rstrip('.')})")
        if len(set(self.flags.values())) < len(self.flags):
            raise ValueError("two keys have the same flag")
        if strays := (self.differences.keys() | self.off.keys()) - self.flags.keys():
            raise ValueError(f"'{min(strays)}' has a difference or an off value, but no flag")
        if any("{prompt}" in argument for argument in self.arguments):
            raise ValueError("the arguments cannot hold {prompt}; give its flag as 'prompt'")
        return self

    @classmethod
    def load(cls, name_or_path: str) -> "Profile":
        path = find_file(name_or_path, "crossvet_runtimes.command.profiles", "profile")
        with validating(path):
            return cls.model_validate(parse_json(read_text(path), path))

    @property
    def identity(self) -> str:
        """Runs that were saved before llama2.c's profile had its `end_text` still go on."""
        return digest(self.model_dump(exclude={"end_text"} if self.end_text in ("", "\n</s>\n") else None))

    def values(self, params: Params) -> dict[str, Any]:
        """Each key's value, as the program takes it."""
        params = params.model_copy(update={"top_k": max(params.top_k, 0)})
        off = {key: int(n) if n.is_integer() else n for key, n in self.off.items() if params.is_off(key)}
        return params.model_dump(by_alias=True) | off

    def neutral(self, params: Params) -> dict[str, Any]:
        """Each flag at the value that does nothing, so that the program's defaults cannot leak in."""
        values = self.values(Params()) | {"temperature": float(params.samples)}
        return {flag: values[key] for key, flag in self.flags.items() if values[key] is not None}

    def as_arguments(self, values: Mapping[str, object]) -> list[str]:
        """A flag that ends in `=` is joined to its value."""
        return [
            argument
            for flag, value in values.items()
            for argument in ([f"{flag}{value}"] if flag.endswith("=") else [flag, str(value)])
        ]
