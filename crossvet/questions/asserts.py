"""A task whose tests are `assert` statements. They run in one sandbox, and the answer in another."""

import re

from crossvet.extensions import LANGUAGES
from crossvet.languages.calling import CodeFailed, SandboxedFunction, forged
from crossvet.questions.question import Grader
from crossvet.questions.task import Task
from crossvet.sandbox.program import SandboxError


class Asserts(Task):
    usual_seconds = 3.0  # human-eval's limit, on which published counts depend

    def __post_init__(self) -> None:
        super().__post_init__()
        if (tests := self.entry.test) is None:
            raise ValueError("the task has neither 'test' nor 'base_input'. Add one.")
        is_only_defined = re.search(r"^def check\(", tests, re.MULTILINE) and "\ncheck(" not in tests
        self.tests = f"{tests}\ncheck({self.entry.entry_point})\n" if is_only_defined else tests

    def test(self, function: SandboxedFunction, grader: Grader) -> None:
        """Only arguments and results pass between the two."""
        language, testers = LANGUAGES[self.language], grader.testers
        function.allow()
        step = testers.ask(
            language, {"tests": self.tests, "helpers": self.helpers, "function": self.signature.name}
        )
        while "arguments" in step:
            try:
                if "value" not in (reply := function.ask(step)):
                    raise forged()
            except CodeFailed:
                testers.ask(language, {"abort": True})
                raise
            except SandboxError:
                testers.reset(language)
                raise
            step = testers.ask(language, {"value": reply["value"]})
        if "failed" in step:
            raise CodeFailed("wrong_result", step["failed"])
