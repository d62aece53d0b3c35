"""crossvet's beam search against transformers' own, on one loaded model. See docs/benchmarks.md."""

import argparse
import sys
import time
from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers

import crossvet
from crossvet.engine.registry import find_runtime
from crossvet.observer import Observer
from crossvet.records.ndjson import read_rows
from crossvet.records.rows import PromptRow
from crossvet.stages.interview.interviewer import Interviewer

DECODER, ENCODER_DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
WIDTH = 4
# A model, how many prompts and how many new tokens.
CASES = ((DECODER, 4, 24), (DECODER, 1, 64), (ENCODER_DECODER, 4, 48))
# A stop that never comes leaves the beams as they are, and takes the search from transformers.
WAYS = {
    "Plain": {"stop": "\N{SNOWMAN}"},
    "Two groups": {"num_beam_groups": 2, "diversity_penalty": 1.0},
    "Coverage": {"coverage_penalty": "wu", "beta": 0.2},
}

Work = Callable[[], list[Any]]


def own_search(model: str, prompts: list[str], keys: dict[str, int]) -> Work:
    is_encoder_decoder = model == ENCODER_DECODER
    kind = transformers.AutoModelForSeq2SeqLM if is_encoder_decoder else transformers.AutoModelForCausalLM
    network = kind.from_pretrained(model, dtype="float32")
    side = "right" if is_encoder_decoder else "left"
    tokenizer = transformers.AutoTokenizer.from_pretrained(model, padding_side=side)
    batch = tokenizer(prompts, padding=True, return_tensors="pt")
    return lambda: network.generate(**batch, **keys, do_sample=False)[:, -keys["max_new_tokens"] :].tolist()


def portable_search(interviewer: Interviewer, prompts: list[str], keys: dict[str, Any]) -> Work:
    return lambda: [row.token_ids for row in interviewer.answer(prompts, crossvet.load_params(keys))]


def best_seconds(model: str, prompts: list[str], tokens: int, rounds: int) -> dict[str, float]:
    """The ways take turns, so that a slow spell falls on all of them."""
    keys = {"num_beams": WIDTH, "min_new_tokens": tokens, "max_new_tokens": tokens}
    target = crossvet.Target(model, device="cpu")
    interviewer = Interviewer(find_runtime("transformers"), target, [], Observer())
    interviewer.answer(prompts[:1], crossvet.load_params({"max_new_tokens": 1}))  # loads the weights
    works = {"own": own_search(model, prompts, keys)}
    works |= {name: portable_search(interviewer, prompts, keys | more) for name, more in WAYS.items()}
    seconds, found = dict.fromkeys(works, float("inf")), {}
    for _ in range(rounds):
        for name, work in works.items():
            started = time.process_time()
            found[name] = work()
            seconds[name] = min(seconds[name], time.process_time() - started)
    if found["Plain"] != found["own"]:
        sys.exit(f"The two searches found different beams on {model}. Run tests/decoding/test_beams.py.")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1, help="the best counts")
    rounds = parser.parse_args().rounds
    torch.set_num_threads(1)  # idle threads spin, which would count as work
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with TemporaryDirectory() as folder:
        path = crossvet.prepare("junior", "Wizard-Coder", folder=folder).path
        prompts = [str(row.prompt) for row in read_rows(path, PromptRow) if row.language == "python"]
    print(f"| Model | Prompts | New tokens | transformers' own, CPU seconds | {' | '.join(WAYS)} |")
    print("|---" * (4 + len(WAYS)) + "|")
    for model, count, tokens in CASES:
        seconds = best_seconds(model, prompts[:count], tokens, rounds)
        ratios = " | ".join(f"{seconds[name] / seconds['own']:.2f}" for name in WAYS)
        print(f"| {model.split('/')[1]} | {count} | {tokens} | {seconds['own']:.1f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
