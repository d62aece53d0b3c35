"""An endpoint whose models solve just the questions that a test chooses."""

import re
from pathlib import Path

import yaml

from fake_endpoint import chat


def numbered_suite(count, name="numbers.yaml"):
    def question(number):
        check = {"assert": "f.call()", "eq": number}
        return {
            "Signature": "get()",
            "Input": "without input",
            "Output": str(number),
            "Checks": {"it": check},
        }

    questions = {f"Q{number}": question(number) for number in range(count)}
    Path(name).write_text(yaml.dump(questions, Dumper=yaml.CSafeDumper, sort_keys=False))
    return name


def number_of(request):
    return int(re.search(r"returns (\d+)", request.body["messages"][-1]["content"])[1])


SOLVES = {
    "base": lambda number: number % 2,
    "twin": lambda number: number % 2,
    "strong": lambda number: True,
    "weak": lambda number: number % 2 and number % 3 == 0,
    "shaky": lambda number: (number % 2) ^ (number % 7 == 0),
    "hopeless": lambda number: False,
}


def by_number(request):
    number = number_of(request)
    return chat(
        f"```python\ndef get():\n    return {number if SOLVES[request.body['model']](number) else -1}\n```"
    )


def until_decided(url, *models, **keys):
    served = {"models": list(models), "runtime": "openai", "base_url": url, "language": "python"}
    return served | {"suite": "numbers.yaml", "until_decided": True} | keys
