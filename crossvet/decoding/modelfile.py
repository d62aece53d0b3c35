"""An Ollama Modelfile as a params file."""

import logging
import re

from crossvet.errors import InputError

_KEYS = {
    **{key: key for key in ("temperature", "top_k", "top_p", "min_p", "seed", "repeat_last_n")},
    **{key: key for key in ("presence_penalty", "frequency_penalty", "mirostat")},
    "repeat_penalty": "repetition_penalty",
    "num_predict": "max_new_tokens",
    "mirostat_eta": "mirostat-lr",
    "mirostat_tau": "mirostat-ent",
}
_ABOUT_THE_MACHINE = ("num_gpu", "num_thread", "num_batch", "main_gpu", "use_mmap", "use_mlock")
_FLAGS = {"SYSTEM": "--system", "TEMPLATE": "--template", "MESSAGE": "--template", "ADAPTER": "--adapter"}
_INSTRUCTION = re.compile(r'(?m)^[ \t]*([A-Za-z]+)[ \t]+((?:\w+[ \t]+)?"""(?s:.*?)"""|.*)')

_log = logging.getLogger("crossvet")


def is_modelfile(text: str) -> bool:
    return bool(re.search(r"(?im)^[ \t]*(FROM|PARAMETER)[ \t]+\S", text))  # no line of JSON starts so


def modelfile_keys(text: str, place: str) -> dict[str, object]:
    """Only what the file says. Ollama's own defaults, such as its top_k of 40, are not added."""
    keys: dict[str, object] = {}
    stops, unread = [], {}
    for word, rest in _INSTRUCTION.findall(text):
        if word.upper() in _FLAGS:
            unread[word.upper()] = _FLAGS[word.upper()]
        if word.upper() != "PARAMETER":
            continue
        name, _, value = " ".join(rest.split(maxsplit=1)).strip().partition(" ")
        name, value = name.lower(), re.sub(r'(?s)\A("""|")(.*)\1\Z', r"\2", value)
        if name == "stop":
            stops.append(value)
        elif name == "num_ctx":
            unread[name] = "--context"
        elif name in _KEYS:
            keys[_KEYS[name]] = value
        elif name not in _ABOUT_THE_MACHINE:
            raise InputError(
                f"{place}: Ollama's parameter '{name}' is not among the params. Remove it from a copy."
            )
    for key in ("max_new_tokens", "seed"):
        if keys.get(key) in ("-1", "-2"):  # to Ollama, no limit and no seed
            unread[f"{'num_predict' if key != 'seed' else key} {keys.pop(key)}"] = f"--set {key}=N"
    if unread:
        instead = ", ".join(f"{name} (use {flag})" for name, flag in unread.items())
        _log.warning("%s is an Ollama Modelfile, and these parts of it are not read: %s.", place, instead)
    return keys | ({"stop": stops} if stops else {})
