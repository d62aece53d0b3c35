"""Reads a params file, and lays `--set` over it."""

import json
from collections.abc import Mapping

from pydantic import ValidationError

from crossvet.decoding.foreign_files import decoding_keys, is_generation_config, is_modelfile, modelfile_keys
from crossvet.decoding.params import FIRST_NAMES, Params
from crossvet.errors import InputError, suggest
from crossvet.files import StrPath, find_file, invalid, parse_json, plain_name, read_text

ParamsSource = StrPath | Mapping[str, object] | Params


def load_params(source: ParamsSource, overrides: Mapping[str, object] | None = None) -> Params:
    """Params from a path, a bundled name or a mapping. An override of `None` takes its key away."""
    place = "params"
    if isinstance(source, Params):
        keys: object = source.given
    elif isinstance(source, Mapping):
        keys = source
    else:
        path = find_file(source, "crossvet_params", "params file")
        place, text = str(path), read_text(path)
        keys = modelfile_keys(text, place) if is_modelfile(text) else parse_json(text, path)
        if isinstance(keys, dict) and is_generation_config(keys, path):
            keys = decoding_keys(keys, place)
    if not isinstance(keys, Mapping):
        raise InputError(f'{place}: expected one JSON object. Write it like {{"temperature": 0.2}}.')

    changes = _under_first_names(overrides or {}, "--set")
    merged = _under_first_names(keys, place) | changes
    try:
        return Params.model_validate({key: value for key, value in merged.items() if value is not None})
    except ValidationError as error:
        location = error.errors()[0]["loc"]
        raise invalid("--set" if location and location[0] in changes else place, error) from error


def params_name(source: ParamsSource) -> str:
    if isinstance(source, Params | Mapping):
        return "custom"
    return plain_name(find_file(source, "crossvet_params", "params file")).stem


def first_name(key: str, place: str) -> str:
    if key not in FIRST_NAMES:
        raise InputError(f"{place}: unknown key '{key}'. {suggest(key, FIRST_NAMES)}")
    return FIRST_NAMES[key]


def _under_first_names(keys: Mapping[str, object], place: str) -> dict[str, object]:
    values: dict[str, object] = {}
    spellings: dict[str, str] = {}
    for key, value in keys.items():
        if key.startswith("$"):
            continue
        name = first_name(key, place)
        if values.get(name) is None:
            values[name], spellings[name] = value, key
        elif value is not None and value != values[name]:
            raise InputError(
                f"{place}: '{spellings[name]}' is {json.dumps(values[name])} but its alias '{key}' is "
                f"{json.dumps(value)}. Keep one of them."
            )
    return values
