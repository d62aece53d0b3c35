"""From a row to the code that is to be run."""

from crossvet.languages.extraction import Solution, extract
from crossvet.languages.language import Function, Language
from crossvet.languages.markup import up_to_comment, without_reasoning
from crossvet.records.rows import AnswerRow
from crossvet.suites.suite import Question, Task


def solution_of(
    row: AnswerRow, question: Question | Task, language: Language, stopcomment: bool
) -> Solution | None:
    signature = question.signature
    task = question if isinstance(question, Task) else None

    def trimmed(text: str, after: str = "") -> str:
        """The text that goes on from `after`. Comments in the prompt end nothing."""
        return up_to_comment(after + text, len(after)) if stopcomment else after + text

    def read(text: str) -> Solution | None:
        return extract(text, language, signature, row.finish == "length", task.helpers if task else "")

    # Samples are run as they are, so that published counts reproduce.
    if task and row.answer_kind != "answer":
        code = trimmed(row.answer, task.prompt if row.answer_kind == "completion" else "")
        return Solution(code, Function(signature.name, signature.parameters))

    answer = without_reasoning(row.answer, row.starts_in_reasoning)
    if task and (opening := _prompt_it_continues(row, task)):
        return read(trimmed(answer, opening))
    solution = read(trimmed(answer))
    if task and solution is None and answer.lstrip("\r\n")[:1].isspace():  # a body without its first line
        body = read(trimmed(answer, task.prompt))
        return body if body and body.function and not body.function.is_stub else None
    return solution


def _prompt_it_continues(row: AnswerRow, task: Task) -> str | None:
    """The task's prompt as the model last saw it, if it was sent as an unfinished program."""
    sent = row.text_fields.get("prompt", "")
    if row.raw_answer is not None or not sent.rstrip().endswith(task.prompt.strip()):
        return None
    return task.prompt.rstrip() + sent[len(sent.rstrip()) :]
