"""The shared keys and what they mean together. A key that is absent is off."""

from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

from crossvet.files import digest
from crossvet.records.rows import ReasoningMarks

SAMPLING_KEYS = ("temperature", "top_k", "top_p", "min_p", "mirostat")
_LARGEST = 2**31 - 1  # engines hold counts in 32 bits


def _key(default: Any, meaning: str, *names: str, **limits: Any) -> Any:
    aliases = AliasChoices(*names) if names else None
    shown = names[0] if names else None
    return Field(default, description=meaning, validation_alias=aliases, serialization_alias=shown, **limits)


def _not_a_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


Count = Annotated[int, Field(le=_LARGEST), BeforeValidator(_not_a_boolean)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_a_boolean)]
StopText = Annotated[str, Field(min_length=1)]
StopTokens = Annotated[tuple[Annotated[Count, Field(ge=0)], ...], Field(min_length=1)]


class Params(BaseModel):
    """Each default is the value at which its key does nothing."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    max_new_tokens: Count = _key(
        1024,
        "The most new tokens in an answer; 1024 when absent",
        *("max_new_tokens", "max_tokens", "max_completion_tokens"),
        ge=1,
    )
    min_new_tokens: Count = _key(0, "No end of sequence before this many new tokens", ge=0)
    do_sample: bool | None = _key(None, "`false` forces greedy; `true` forces sampling, with beams too")
    temperature: Number = _key(1.0, "Divides the logits; 0 is greedy", ge=0)
    top_k: Count = _key(0, "Keep the k likeliest tokens; 1 is greedy, 0 or -1 is off", ge=-1)
    top_p: Number = _key(1.0, "Then keep the fewest whose probabilities reach p", gt=0, le=1)
    min_p: Number = _key(0.0, "Then keep those at least p times as likely as the best", ge=0, le=1)
    repetition_penalty: Number = _key(
        1.0,
        "Divides positive and multiplies negative logits of tokens in the prompt and output; "
        "with beams it acts on log-probabilities",
        gt=0,
    )
    repeat_last_n: Count = _key(-1, "That penalty's window in tokens; -1 is the whole context, 0 none", ge=-1)
    presence_penalty: Number = _key(0.0, "Subtracted from each token already in the output", ge=-2, le=2)
    frequency_penalty: Number = _key(0.0, "Subtracted once for each time it is in the output", ge=-2, le=2)
    no_repeat_ngram_size: Count = _key(0, "No n-gram of the prompt and output comes again", ge=0)
    seed: Annotated[int, BeforeValidator(_not_a_boolean)] = _key(
        0, "Each answer's seed comes from this, the question, the language and the sample", ge=0, lt=2**63
    )
    stop: tuple[StopText, ...] = _key((), "Texts that end the answer and are cut from it", "stop", "stop_seq")
    stop_seqs: tuple[StopTokens, ...] = _key((), "The same, as lists of token ids")
    stop_after_code: bool = _key(False, "End once a closed code block defines the function asked for")
    stop_on_repeat: bool = _key(False, "End once the output is plainly repeating itself")
    num_beams: Count = _key(1, "Beam width", "num_beams", "beams", "beam_size", ge=1)
    length_penalty: Number = _key(1.0, "A beam's score is divided by its new tokens to this power")
    num_return_sequences: Count = _key(
        1, "How many beams come back, each as a sample", "num_return_sequences", "num_hypotheses", ge=1
    )
    num_beam_groups: Count = _key(1, "Groups of diverse beams", ge=1)
    diversity_penalty: Number = _key(0.0, "The Hamming penalty between those groups", ge=0)
    coverage_penalty: Literal["wu", "none"] = _key(
        "none", '`"wu"` rewards beams that attend to the whole prompt'
    )
    beta: Number = _key(0.0, "That penalty's weight", ge=0)
    beam_length: Count = _key(0, "How far beams look ahead; crossvet's always run to the end", ge=0)
    mirostat: Count = _key(0, "Mirostat sampling, version 1 or 2", ge=0, le=2)
    mirostat_lr: Number = _key(0.1, "Its learning rate", "mirostat-lr", gt=0)
    mirostat_ent: Number = _key(5.0, "Its target entropy", "mirostat-ent", ge=0)
    reasoning_effort: str | None = _key(None, "An endpoint's field for reasoning models", min_length=1)
    reasoning_marks: ReasoningMarks = _key(
        (), "Pairs of texts that open and close this model's reasoning, besides the usual ones"
    )
    chat_template_kwargs: dict[str, JsonValue] = _key({}, "Variables for the model's chat template")

    @field_validator("stop", mode="before")
    @classmethod
    def _accept_one_text(cls, stop: object) -> object:
        return [stop] if isinstance(stop, str) else stop

    @model_validator(mode="after")
    def _keys_agree(self) -> "Params":
        if self.min_new_tokens > self.max_new_tokens:
            raise ValueError(f"min_new_tokens is above max_new_tokens ({self.max_new_tokens})")
        if self.num_return_sequences > self.num_beams:
            raise ValueError(
                f"num_return_sequences is above num_beams ({self.num_beams}); "
                "widen the search, or use --iterations for several draws"
            )
        if self.num_beams % self.num_beam_groups:
            raise ValueError(f"num_beam_groups does not divide num_beams ({self.num_beams})")
        return self

    @property
    def given(self) -> dict[str, JsonValue]:
        """The normalised file: each given key under its first name, and always the seed and the limit."""
        keys = self.model_fields_set | {"seed", "max_new_tokens"}
        return self.model_dump(mode="json", by_alias=True, include=keys)

    @property
    def greedy_keys(self) -> list[str]:
        """The keys that rule sampling out."""
        reasons = {
            "do_sample": self.do_sample is False,
            "temperature": self.temperature == 0,
            "top_k": self.top_k == 1,
        }
        return [key for key, holds in reasons.items() if holds]

    @property
    def samples(self) -> bool:
        """Whether tokens are drawn at random."""
        if self.greedy_keys:
            return False
        return bool(self.do_sample) or (
            not self.beams and not self.model_fields_set.isdisjoint(SAMPLING_KEYS)
        )

    @property
    def beams(self) -> bool:
        return self.num_beams > 1

    @property
    def has_stops(self) -> bool:
        return bool(self.stop or self.stop_seqs or self.stop_after_code or self.stop_on_repeat)

    @property
    def penalises_coverage(self) -> bool:
        return self.beams and self.coverage_penalty == "wu" and self.beta > 0

    @property
    def penalises_repeats(self) -> bool:
        return self.repetition_penalty != 1 and self.repeat_last_n != 0

    def is_off(self, key: str) -> bool:
        """Whether the key has the value that does nothing."""
        field = key.replace("-", "_")
        return bool(getattr(self, field) == Params.model_fields[field].default)


def _first_names() -> dict[str, str]:
    first_names: dict[str, str] = {}
    for name, field in Params.model_fields.items():
        aliases = (
            field.validation_alias.choices if isinstance(field.validation_alias, AliasChoices) else [name]
        )
        first_names |= {str(alias): str(aliases[0]) for alias in aliases}
    return first_names


FIRST_NAMES = _first_names()
"""From each key and alias to the name that ledgers and rows use."""


def derive_seed(*parts: int | str) -> int:
    """A seed that depends on what is asked, never on its place in a batch. Every engine accepts 31 bits."""
    return int(digest(parts), 16) % 2**31
