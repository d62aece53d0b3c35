"""Runs a task's `assert` statements in one jail, against an answer's function in another."""

from crossvet.languages.calling import Candidate, CodeFailed, Testers, forged
from crossvet.languages.language import Language
from crossvet.sandbox.program import SandboxError
from crossvet.suites.suite import Task


def run_asserts(task: Task, tests: str, language: Language, candidate: Candidate, testers: Testers) -> None:
    """Raises CodeFailed at the first failure. Only arguments and results pass between the two."""
    candidate.allow()
    step = testers.ask(language, {"tests": tests, "helpers": task.helpers, "function": task.signature.name})
    while "arguments" in step:
        try:
            if "value" not in (reply := candidate.ask(step)):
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
