"""The names that programs may depend on, one a line. Run this file to add new ones to the snapshot."""

import inspect
import json
import re
import shutil
import typing
from collections.abc import Mapping
from contextlib import chdir
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

from click.testing import CliRunner
from pydantic import BaseModel

from crossvet.cli.main import main
from crossvet.conformance.model import TEXT, make_model
from crossvet.decoding.params import FIRST_NAMES
from crossvet.files import bundled_folder
from crossvet.plans.plan import Plan, RuntimeEntry
from crossvet.records import rows
from crossvet.suites.finding import suite_names
from fake_endpoint import chat, endpoint
from helpers import ROOT, write

SNAPSHOT = ROOT / "tests/released/surface.txt"
# Their keys are data, such as a language or a params key.
KEYED = {
    "missing_packages",
    "languages",
    "causes",
    "pass_at_k",
    "base",
    "base_pass_at_k",
    "choices",
    "ledgers",
    "keys",
    "untested",
    "versions",
}


def surface():
    return {*python_names(), *command_line(), *file_keys(), *json_keys()}


def python_names():
    """Those in public.txt that exist, with their members and parameters."""
    text = re.sub(r"(?m)^#.*|\n +", " ", (ROOT / "tests/released/public.txt").read_text())
    entries = [line.strip().partition(":") for line in text.splitlines() if line.strip()]
    results = {}
    for name, _, listed in entries:
        if name.startswith("result "):
            yield from members(name, results[name], listed.split())
            continue
        path = name.removesuffix("()")
        each = resolve_name(":".join(path.rsplit(".", 1)))
        yield path
        if inspect.isclass(each):
            yield from members(path, each, listed.split())
        else:
            result = each.__annotations__.get("return")
            results[f"result {getattr(result, '__name__', '')}"] = result
        if name.endswith("()") or not inspect.isclass(each):
            yield from parameters(path, each)


def members(path, kind, listed):
    declared = {
        name: value
        for base in kind.__mro__[::-1]
        for name, value in (inspect.get_annotations(base) | dict(vars(base))).items()
    }
    for member in listed:
        if member in declared or re.search(rf"self\.{member}\b.* = ", inspect.getsource(kind)):
            yield f"{path}.{member}"
            value = getattr(declared.get(member), "__func__", declared.get(member))
            is_method = inspect.isfunction(value) and value.__name__ == member
            yield from parameters(f"{path}.{member}", value) if is_method else ()


def parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        position = "" if each.kind is each.KEYWORD_ONLY else f"{place}: "
        plain = isinstance(each.default, str | int | None)
        default = "" if each.default is each.empty else f"={each.default!r}" if plain else "=..."
        yield f"{name}({position}{each.name}{default})"


def command_line():
    for name, command in main.commands.items():
        yield f"crossvet {name}"
        for parameter in command.params:
            yield from (f"crossvet {name} {flag}" for flag in parameter.opts)
            for choice in getattr(parameter.type, "choices", ()):
                yield f"crossvet {name} {parameter.opts[0]} {choice}"
    ours = (each for each in entry_points(group="crossvet.runtimes") if each.dist.name == "crossvet")
    yield from (f"runtime {each.name}" for each in ours)
    yield from (f"suite {name}" for name in suite_names())
    for kind in ("params", "plans", "prompts"):
        files = bundled_folder(f"crossvet_{kind}").iterdir()
        yield from (f"bundled {kind} {file.stem}" for file in files if file.name[0] != "_")


def file_keys():
    yield from (f"params key {key}" for key in FIRST_NAMES)
    yield from (f"plan key {key}" for key in (*Plan.first_names(), *RuntimeEntry.first_names()))
    for name, each in vars(rows).items():
        if inspect.isclass(each) and issubclass(each, BaseModel) and name[0] != "_":
            own = inspect.get_annotations(each).keys() & getattr(each, "__pydantic_fields__", {}).keys()
            yield from (f"row {name}.{each.model_fields[field].alias or field}" for field in own)
        elif typing.get_origin(each) is typing.Literal:
            yield from (f"row {name} {value}" for value in typing.get_args(each))


def json_keys():
    with TemporaryDirectory() as scratch, chdir(scratch), endpoint(lambda _: chat("pass")) as (url, _):
        shutil.copytree(ROOT / "tests/released/format-1", ".", dirs_exist_ok=True)
        shutil.copytree(ROOT / "results/examples", "examples")
        model = f"--runtime openai --model m --base-url {url}"
        write(Path("text.ndjson"), [{"name": "Q", "language": "python", "prompt": "def", "answer": TEXT}])
        for command in (
            "prepare --limit 1",
            f"interview {model} --limit 1",
            f"run {model} plan.yaml",
            f"probe {model} --key temperature",
            "evaluate --input interview.ndjson,interview-choices.ndjson --output graded",
            "compare eval.ndjson eval-choices.ndjson",
            "diff examples/eval_ctranslate2-fp32.ndjson examples/eval_ctranslate2-int8.ndjson",
            f"fidelity --model {make_model(Path('tiny'))} --input text.ndjson",
            "audit text.ndjson --model tiny",
            "params greedy --runtime transformers",
            "generate --limit 1",
            "check suite.yaml",
            "doctor",
        ):
            result = CliRunner().invoke(main, [*command.split(), "--format", "json"], catch_exceptions=False)
            assert result.stdout, result.stderr
            yield from paths(f"json {command.split()[0]} ", json.loads(result.stdout))


def paths(start, value, keyed=0):
    if isinstance(value, list):
        for item in value:
            yield from paths(f"{start}[]", item)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            path = f"{start}.{'*' if keyed else key}"
            yield path
            if key not in ("sent", "value"):
                yield from paths(path, item, keyed - 1 if keyed else (key in KEYED) + (key == "ledgers"))


def released():
    return set(SNAPSHOT.read_text().splitlines())


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(released() | surface())))
