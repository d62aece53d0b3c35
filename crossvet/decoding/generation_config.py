"""A model's `generation_config.json` as a params file."""

from collections.abc import Mapping
from pathlib import Path

from crossvet.decoding.params import FIRST_NAMES, SAMPLING_KEYS
from crossvet.errors import InputError
from crossvet.files import plain_name

_MARKS = ("transformers_version", "_from_model_config")
# These describe the model, from which every runtime takes them, or say nothing of how tokens are chosen.
_NOT_PARAMS = (
    *_MARKS,
    *("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id"),
    *("use_cache", "cache_implementation", "output_attentions", "output_hidden_states"),
)


def is_generation_config(keys: Mapping[str, object], path: Path) -> bool:
    return plain_name(path).name == "generation_config.json" or not keys.keys().isdisjoint(_MARKS)


def decoding_keys(keys: Mapping[str, object], place: str) -> dict[str, object]:
    kept = {key: value for key, value in keys.items() if key not in _NOT_PARAMS and value is not None}
    if unknown := [key for key in kept if key not in FIRST_NAMES and not key.startswith("$")]:
        hint = " max_length counts the prompt too; max_new_tokens does not." * ("max_length" in unknown)
        raise InputError(
            f"{place}: these keys are not params: {', '.join(unknown)}. Remove them from a copy.{hint}"
        )
    if "do_sample" not in kept and (sampling := [key for key in SAMPLING_KEYS if key in kept]):
        raise InputError(
            f"{place}: without do_sample, transformers ignores {', '.join(sampling)}, where crossvet would "
            'sample. Add "do_sample": true or false to a copy.'
        )
    return kept
