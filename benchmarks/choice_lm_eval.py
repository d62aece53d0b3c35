"""Scores a local file with lm-evaluation-harness's own task. Runs in .venv-lmeval, and prints JSON.

.venv-lmeval/bin/python benchmarks/choice_lm_eval.py hellaswag tests/samples/hellaswag.jsonl
"""

import argparse
import csv
import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ |= {"HF_DATASETS_OFFLINE": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}

import lm_eval
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks import TaskManager

DEFINITIONS = {"winogrande": "winogrande/default.yaml", "hellaswag": "hellaswag/hellaswag.yaml"}


def documents(path: Path) -> list[dict[str, object]]:
    lines = path.read_text(encoding="utf-8").splitlines()
    if path.suffix == ".csv":
        return list(csv.DictReader(lines, ["index", "sentence", "option1", "option2", "answer"]))
    return [row | {"label": str(row.get("label"))} for row in map(json.loads, lines)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=DEFINITIONS)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--batch-size", type=int, default=32)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        data = Path(scratch, "data.jsonl")
        data.write_text("".join(json.dumps(row) + "\n" for row in documents(arguments.file)))
        task = {
            "include": str(Path(lm_eval.__file__).with_name("tasks") / DEFINITIONS[arguments.task]),
            "task": "local",
            "dataset_path": "json",
            "dataset_name": None,
            "dataset_kwargs": {"data_files": {"validation": str(data)}, "cache_dir": scratch},
            "training_split": None,
        }
        Path(scratch, "local.yaml").write_text(json.dumps(task))
        model = HFLM(arguments.model, device="cpu", dtype="float32", batch_size=arguments.batch_size)
        started = time.monotonic()
        # Its index of thousands of other tasks is left out, which spares it some seconds.
        tasks = TaskManager(include_path=scratch, include_defaults=False)
        result = lm_eval.simple_evaluate(model, tasks=["local"], task_manager=tasks)
    samples = sorted(result["samples"]["local"], key=lambda sample: sample["doc_id"])
    scores = {key.partition(",")[0]: value for key, value in result["results"]["local"].items() if "," in key}
    likelihoods = [[round(score, 4) for score, _ in sample["filtered_resps"]] for sample in samples]
    print(
        json.dumps({**scores, "loglikelihoods": likelihoods, "seconds": round(time.monotonic() - started, 1)})
    )


if __name__ == "__main__":
    main()
