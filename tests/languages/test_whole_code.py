import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossvet.extensions import LANGUAGES
from crossvet.languages.whole_code import extract_module, extract_program

BAG = "class Bag:\n    def size(self):\n        return 0\n"
BETTER = BAG.replace("0", "1")
HELPER = "def count(items):\n    return len(items)\n"
READS = "n = int(input())\nprint(n * 2)\n"


def fenced(code, label="python"):
    return f"```{label}\n{code}```\n"


def module(answer, language="python", **flags):
    found = extract_module(answer, LANGUAGES[language], {"Bag", "size", "count", "bag", "test_size"}, **flags)
    return found and found.code


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (BAG, BAG),
        (" " + BAG, BAG),
        (f"Here is the class:\n\n{BAG}\nIt holds nothing yet.", BAG),
        (fenced(BAG, "Python3") + fenced("0\n", "text"), BAG),
        (fenced(BAG, "") + "Output:\n" + fenced("Bag is empty\n", ""), BAG),
        (fenced(BAG).replace("\n", "\r\n"), BAG),
        ("1. Write this:\n" + "".join(f"   {line}\n" for line in fenced(BAG).splitlines()), BAG),
        (f"```python\n{BAG}", BAG),
        (f"{BAG}```\nThat is all.<|im_end|>", BAG),
        (fenced(BAG) + "That is wrong. Instead:\n" + fenced(BETTER), BETTER),
        (fenced(BAG) + fenced("bag = Bag()\nprint(bag.size())\n"), BAG),
        (fenced(BAG) + fenced("from solution import Bag\ndef test_size():\n    assert Bag().size()\n"), BAG),
        (fenced(BAG) + fenced("class Bag:\n    # ... rest of the class\n    pass\n"), BAG),
        (fenced(BAG + "\nname = input()\nbag = Bag(name)\nassert bag.size() == 5\n"), BAG),
        (fenced(BAG + "\nLIMIT = 3\nif __name__ == '__main__':\n    print(1)\n"), BAG + "\nLIMIT = 3\nif __name__ == '__main__':\n    print(1)\n"),
        (fenced(BAG + "rows = open('x')\nprint(Bag(rows))\n"), BAG),
        (fenced(BAG.replace("0", "MOST") + "MOST = 3\nprint(MOST)\n"), BAG.replace("0", "MOST") + "\nMOST = 3\n"),
        (fenced(HELPER) + "And then:\n" + fenced(BAG), f"{HELPER}\n{BAG}"),
        (fenced("import math\n") + fenced(BAG.replace("0", "math.e")), "import math\n\n" + BAG.replace("0", "math.e")),
        (fenced(f'{BAG}HELP = """\n```\nuse it\n```\n"""\n'), f'{BAG}HELP = """\n```\nuse it\n```\n"""\n'),
        (fenced(BAG) + fenced(BAG.replace("):", ")")), BAG.replace("):", ")")),
        (fenced(BAG) + fenced("from bag import Bag\ndef count():\n    return Bag()\n"), BAG),
        (fenced(BAG + "HELP = 'from solution import Bag'\n"), BAG + "HELP = 'from solution import Bag'\n"),
        (fenced(BAG) + fenced("class Bag:\n    # ... existing methods ...\n    def add(self): pass\n"), BAG),
        (fenced(BAG) + "The key step:\n" + fenced("def size(n):\n    return n\n"), BAG),
        (fenced(BAG + "def ask():\n    input()\nask()\n"), BAG + "\ndef ask():\n    input()\n"),
        (fenced(BAG, "python:bag.py"), BAG),
        (fenced(BAG, 'python title="bag.py"'), BAG),
        (fenced("python\n" + BAG, ""), BAG),
        (f"{BAG}\nUse it like this:\n\nprint(Bag().size())\n\nthat is all there is.", BAG),
        (fenced(BAG.replace("0", "math.e")) + "Also:\n" + fenced("import math\n"), "import math\n\n" + BAG.replace("0", "math.e")),
        ("I do not know.", None),
        (fenced("pip install bag\n", "bash"), None),
    ],
)  # fmt: skip
def test_the_module_is_found(answer, code):
    assert module(answer) == code


def test_a_draft_that_was_cut_off_gives_way_to_a_whole_one():
    assert module(fenced(BAG) + "```python\nclass Bag:\n    def si", was_cut_off=True) == BAG


def test_javascript_keeps_its_exports_and_loses_its_examples():
    code = "class Bag {}\nconsole.log(new Bag().missing());\nmodule.exports = { Bag };\n"
    assert module(fenced(code, "js"), "javascript") == "class Bag {}\n\nmodule.exports = { Bag };\n"


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (READS, READS),
        ("N = int(input())\nprint(N)\n", "N = int(input())\nprint(N)\n"),
        (f"We double it.\n{fenced(READS)}For the input\n{fenced('2' + chr(10), '')}it prints 4.", READS),
        (fenced(READS) + "The key line:\n" + fenced("print(n * 2)\n"), READS),
        (fenced(READS) + fenced("import io, sys\nsys.stdin = io.StringIO('2')\nprint('4?')\n"), READS),
        (fenced(READS.replace("2", "3")) + fenced(READS), READS),
        (fenced(HELPER) + fenced("print(count(input()))\n"), f"{HELPER}\nprint(count(input()))\n"),
        (fenced("def main():\n    print(input())\n") + fenced("main()\n"), "def main():\n    print(input())\n\nmain()\n"),
    ],
)  # fmt: skip
def test_the_program_is_found(answer, code):
    assert extract_program(answer, LANGUAGES["python"]).code == code


PIECES = [
    "```",
    "```python\n",
    "```js\n",
    "\n",
    BAG,
    READS,
    "class Bag",
    '"""',
    "Note: ",
    "    ",
    "(",
    "<|eot|>",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.sampled_from(["python", "javascript"]))
def test_no_line_is_made_up(answer, language):
    for found in (
        extract_module(answer, LANGUAGES[language], {"Bag"}),
        extract_program(answer, LANGUAGES[language]),
    ):
        assert all(line.strip().rstrip(";") in answer for line in (found.code.splitlines() if found else ()))
