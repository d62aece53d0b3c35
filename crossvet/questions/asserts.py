"""A task whose tests are `assert` statements. They run in one sandbox, and the answer in another."""

import json
import re
from functools import partial
from typing import Any

from crossvet.extensions import LANGUAGES
from crossvet.languages.calling import CodeFailed, SandboxedFunction, Testers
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
        foreseen = grader.once(self, "calls", partial(self._rehearse, grader.testers))
        verdict = self._run(function, grader.testers, foreseen.copy())
        if "unforeseen" in verdict:
            function.close()  # it has had calls that the tests do not make, and may remember them
            foreseen.clear()  # which spares the other answers a second start
            verdict = self._run(function, grader.testers, [])
        if "failed" in verdict:
            raise CodeFailed("wrong_result", verdict["failed"])

    @property
    def _request(self) -> dict[str, Any]:
        return {"tests": self.tests, "helpers": self.helpers, "function": self.signature.name}

    def _rehearse(self, testers: Testers) -> list[str]:
        """The calls that the tests seem to make whatever the results. An answer is sent them all at once."""
        try:
            return list(testers.ask(LANGUAGES[self.language], {**self._request, "rehearse": True})["calls"])
        except CodeFailed:  # it met a limit, which is no answer's fault
            return []

    def _run(self, function: SandboxedFunction, testers: Testers, foreseen: list[str]) -> dict[str, Any]:
        """The tester's last reply. It takes a result only for the very call that the tests make."""
        language = LANGUAGES[self.language]
        function.allow()
        ahead = function.results(foreseen)
        step = testers.ask(
            language, {**self._request, "foreseen": foreseen, "tells_the_call": self.tells_the_call}
        )
        while "arguments" in step:
            try:
                values = next(ahead, None) or next(function.results([json.dumps(step)]))
            except CodeFailed:
                if "arguments" in testers.ask(language, {"abort": True}):  # the tests caught it, and went on
                    testers.reset(language)
                raise
            except SandboxError:
                testers.reset(language)
                raise
            step = testers.ask(language, {"values": values})
        return step
