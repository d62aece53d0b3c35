"""Answers that are only the body of the function which a task's prompt began."""

from pathlib import Path

import pytest

import crossvet
from helpers import read, write

TASKS = {
    "python": {
        "task_id": "Own/0",
        "entry_point": "twice",
        "prompt": 'import math\n\n\ndef twice(n):\n    """Doubles."""\n',
        "canonical_solution": "    return 2 * n\n",
        "test": "def check(f):\n    assert f(2) == 4\n    assert f(0) == 0\n",
    },
    "javascript": {
        "task_id": "JavaScript/0",
        "entry_point": "twice",
        "prompt": "const twice = (n) => {\n",
        "canonical_solution": "  return 2 * n\n}\n",
        "test": "console.assert(twice(2) === 4)\nconsole.assert(twice(0) === 0)\n",
    },
}
BODIES = {
    "python": [
        "    return math.floor(2 * n)\n",
        "return 2 * n\n",
        " return 2 * n",
        "m = n\n    return 2 * m\n",
        "if n:\n        return 2 * n\n    return 0\n",
        "if n: return 2 * n\nreturn 0\n",
        "total = 0\nfor _ in range(n):\n    total += 2\nreturn total\n",
        "\tm = n\n\treturn 2 * m\n",
        "    def add(a, b):\n        return a + b\n    return add(n, n)\n",
        "def add(a):\n        return a + n\n    return add(n)\n",
        "def add(a):\n    return a + n\nreturn add(n)\n",
        "return add(n)\n\ndef add(a):\n    return a + a\n\nprint(twice(oops))\n",
    ],
    "javascript": [
        "  return 2 * n;\n}\n",
        "  return 2 * n;\n",
        "if (n) {\n    return 2 * n\n  }\n  return 0\n",
        "  const add = (a) => a + n;\n  return add(n);\n};\nconsole.log(twice(oops));\n",
    ],
}


def grade_task(language, answers, **fields):
    task = TASKS[language]
    rows = [
        {"name": task["task_id"], "language": language, "answer": each, "sample": n, **fields}
        for n, each in enumerate(answers)
    ]
    suite = write(Path("tasks.jsonl"), [task])
    return read(crossvet.evaluate(write(Path("a.ndjson"), rows), suite=suite))


def failed(rows):
    return "\n".join(repr((row["answer"], row["code"])) for row in rows if row["status"] != "PASS")


@pytest.mark.parametrize("language", TASKS)
def test_a_body_passes_bare_or_fenced(language):
    forms = [
        "{}",
        "```\n{}\n```",
        f"Here is the body:\n\n```{language}\n{{}}\n```\nIt will return the double.",
    ]
    assert (
        failed(grade_task(language, [form.format(body) for body in BODIES[language] for form in forms])) == ""
    )


@pytest.mark.parametrize("language", TASKS)
@pytest.mark.parametrize("trim", [str, str.rstrip])
def test_a_body_continues_the_prompt_that_was_sent(language, trim):
    assert failed(grade_task(language, BODIES[language], prompt=trim(TASKS[language]["prompt"]))) == ""


def test_a_base_model_is_graded_on_the_function_that_the_prompt_began():
    again = "\ndef twice(n):\n    return n\n"
    helper = "    return add(n)\n\ndef add(n):\n    return n + n\n"
    answers = [
        f"    return 2 * n\n{again}",
        f"{helper}{again}\ndef add(n):\n    return n\n",
        "    return K * n\nK = 2\n\ndef thrice(n):\n    return K * n\nK = 3\n",
        f"    return n\n{again.replace('return n', 'return 2 * n')}",
    ]
    rows = grade_task("python", answers, prompt=TASKS["python"]["prompt"])
    assert [row["status"] for row in rows] == ["PASS", "PASS", "PASS", "FAIL"]


def test_a_whole_program_may_answer_a_prompt_that_was_sent_unfinished():
    answers = [
        "import operator\n\ndef twice(n):\n    return operator.mul(2, n)\n",
        "def same(n):\n    return n\n\ndef twice(n):\n    return 2 * same(n)\n",
    ]
    assert failed(grade_task("python", answers, prompt=TASKS["python"]["prompt"])) == ""


def test_a_chat_reply_is_graded_on_its_last_whole_attempt():
    whole = "```\ndef {}(n):\n    total = 2 * n\n    return total\n```\n"
    answers = [
        "```\n    return n\n```\nSorry:\n```\n    return 2 * n\n```",
        "```\n    m = 2 * n\n    return m\n```\nIt ends with\n```\nreturn m\n```",
        "Here is the body:\n\nm = 2 * n\nreturn m\n\nIt doubles.",
        "> ```\n>     return 2 * n\n> ```",
        "    return n\nSorry:\n" + whole.format("twice"),
        whole.format("twice") + "It ends with\n```\nreturn total\n```",
        whole.format("double") + "It ends with\n```\nreturn total\n```",
        "```\ndef twice(n): ...\n```\nIts body is:\n\n    return 2 * n\n",
    ]
    assert failed(grade_task("python", answers)) == ""


def test_an_output_template_begins_the_function(grade):
    for written in ("return 2 * n", "    return 2 * n\n\ndef twice(n):\n    return n"):
        assert grade("python", f"def twice(n):\n{written}", raw_answer=written)["status"] == "PASS"
