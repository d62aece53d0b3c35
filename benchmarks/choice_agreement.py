"""How far GPT-2's Winogrande scores on one runtime are from the reference. See docs/benchmarks.md."""

import argparse
import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import crossvet

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
MODEL = "openai-community/gpt2"


def as_gguf(folder: Path) -> str:
    from gguf_writer import write_gpt2

    return str(write_gpt2(MODEL, folder / "gpt2.gguf"))


def main() -> None:
    from helpers import VLLM_ENVIRONMENT

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime")
    parser.add_argument("batch_size", type=int)
    arguments = parser.parse_args()
    os.environ.update(VLLM_ENVIRONMENT)
    reference = Path(os.environ["CROSSVET_DATA"], "winogrande/gpt2-reference.ndjson")
    with TemporaryDirectory() as folder:
        model = as_gguf(Path(folder)) if arguments.runtime == "llamacpp" else MODEL
        target = crossvet.Target(model, batch_size=arguments.batch_size, context=256)
        prompts = crossvet.prepare("winogrande", folder=folder)
        answers = crossvet.interview(prompts, target, runtime=arguments.runtime)
        passed = crossvet.evaluate(answers).choices["winogrande"].passed
        ours, theirs = (
            [score for line in path.read_text().splitlines() for score in json.loads(line)["loglikelihoods"]]
            for path in (answers.path, reference)
        )
    furthest = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
    print(f"{passed} right; at most {furthest:.4f} from the reference")


if __name__ == "__main__":
    main()
