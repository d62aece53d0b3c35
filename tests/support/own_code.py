"""Grades answers to one question of each kind that runs as a command."""

import json
from pathlib import Path

import yaml

import crossvet
from helpers import read, write


def graded(suite, answers, language="python", name="Q", **flags):
    rows = [
        {"name": name, "language": language, "sample": number}
        | (answer if isinstance(answer, dict) else {"answer": answer})
        for number, answer in enumerate(answers)
    ]
    return read(crossvet.evaluate(write(Path("a.ndjson"), rows), suite=suite, parallel=1, **flags))


def outcomes(rows):
    return [row["cause"] or row["status"] for row in rows]


def as_it_is(code):
    return {"answer": code, "answer_kind": "solution"}


def yaml_suite(**question):
    Path("suite.yaml").write_text(yaml.safe_dump({"Q": question}, sort_keys=False))
    return "suite.yaml"


def suite_with_tests(tests, language="python", **keys):
    return yaml_suite(Task="Write it.", Tests={language: tests}, **keys)


def task_file(test, prompt='def twice(n):\n    """Twice n."""\n', entry_point="twice", **keys):
    task = {"task_id": "Q", "prompt": prompt, "entry_point": entry_point, "test": test, **keys}
    return write(Path("tasks.jsonl"), [task])


def problem(public, private=(), method=None, **keys):
    def listed(tests):
        kind = "functional" if method else "stdin"
        return json.dumps([{"input": given, "output": output, "testtype": kind} for given, output in tests])

    return {
        "question_id": "Q",
        "question_content": "Double the number.",
        "starter_code": f"class Solution:\n    def {method}(self, n):\n" if method else "",
        "contest_date": "2024-03-02T00:00:00",
        "difficulty": "easy",
        "platform": "leetcode" if method else "atcoder",
        "public_test_cases": listed(public),
        "private_test_cases": listed(private),
        "metadata": json.dumps({"func_name": method} if method else {}),
        **keys,
    }


def problem_file(*problems):
    return write(Path("problems.jsonl"), problems)
