"""For the tests of fidelity and audit: models that are a little off, direct computations, and honest runs."""

import random
import shutil
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

import crossvet
from crossvet.conformance.model import TEXT
from crossvet.engine.registry import find_runtime
from crossvet.stages.interview.interviewer import Interviewer
from helpers import prompt_rows, read, write
from tiny_models import load

_RUNS = {}


@contextmanager
def reader_of(model, runtime="transformers", **options):
    target = crossvet.Target(str(model), **options)
    with closing(Interviewer(find_runtime(runtime), target, [], crossvet.Observer())) as interviewer:
        yield interviewer.reader()


def nudged(model, folder, by=0.02):
    """A copy whose weights are each off by about this share."""
    shutil.copytree(model, folder)
    generator, weights = torch.Generator().manual_seed(0), load_file(model / "model.safetensors")
    for weight in weights.values():
        weight *= 1 + by * torch.randn(weight.shape, generator=generator)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


def direct_logprobs(model, context, tokens):
    """In float64, from one plain pass of transformers."""
    with torch.no_grad():
        logits = load(model)[0](torch.tensor([[*context, *tokens]])).logits[0, len(context) - 1 : -1]
    return logits.double().log_softmax(dim=1).numpy()


def direct_kl(reference, candidate, count):
    """At each token, over the reference's `count` likeliest and a bucket for any others."""
    found = []
    for ours, theirs in zip(np.exp(reference), np.exp(candidate), strict=True):
        ranked = np.argsort(-ours)
        buckets = [bucket for bucket in (*ranked[:count, None], ranked[count:]) if len(bucket)]
        found.append(sum(ours[at].sum() * np.log(ours[at].sum() / theirs[at].sum()) for at in buckets))
    return np.array(found)


def direct_mean_kl(reference, candidate, rows, count):
    texts = [(load(reference)[1].encode(row["prompt"]), row["token_ids"]) for row in rows if row["token_ids"]]
    pairs = ([direct_logprobs(model, *text) for model in (reference, candidate)] for text in texts)
    return np.concatenate([direct_kl(*pair, count) for pair in pairs]).mean()


def random_prompts(count, seed=0):
    chance = random.Random(seed)
    return [" ".join(chance.choices(TEXT.split(), k=chance.randint(3, 12))) for _ in range(count)]


def answered(name, target, runtime="transformers", prompts=20, seed=0, **keys):
    source = write(Path(f"{name}-prompts.ndjson"), prompt_rows(random_prompts(prompts, seed)))
    params = {"max_new_tokens": 48, "seed": seed, **keys}
    return crossvet.interview(source, target, runtime=runtime, params=params, output=f"{name}.ndjson").path


def answered_once(name, target, *arguments, **keys):
    """The same files, copied if they were written before. For a model that no test changes."""
    paths = Path(f"{name}-prompts.ndjson"), Path(f"{name}.ndjson")
    if (run := repr((target, arguments, sorted(keys.items())))) not in _RUNS:
        answered(name, target, *arguments, **keys)
        _RUNS[run] = [path.read_bytes() for path in paths]
    for path, content in zip(paths, _RUNS[run], strict=True):
        path.write_bytes(content)
    return paths[1]


def changed(path, name, /, **fields):
    return write(Path(f"{name}.ndjson"), [row | fields for row in read(path)])


def split_into_runs(path, answers):
    rows = read(path)
    starts = range(0, len(rows), answers)
    return [write(path.with_name(f"{path.stem}-{at}.ndjson"), rows[at : at + answers]) for at in starts]


HONEST_PARAMS = (
    {},
    {"repetition_penalty": 1.3},
    {"temperature": 0.2},
    {"temperature": 1.0},
    {"temperature": 0.7, "top_p": 0.8},
    {"temperature": 0.8, "top_k": 5, "repetition_penalty": 1.2},
)
