"""Grades a multiple-choice answer. Nothing is run."""

from crossvet.decoding.rounding import slack
from crossvet.questions.grade import Grade
from crossvet.records.choices import likeliest
from crossvet.records.rows import AnswerRow
from crossvet.suites.suite import MultipleChoice


def grade_choice(row: AnswerRow, question: MultipleChoice) -> Grade:
    if failure := Grade.of_failure(row):
        return failure
    scores = row.loglikelihoods or []
    chosen, (second, best) = likeliest(scores), sorted(scores)[-2:]
    passed = int(chosen == question.answer)
    texts = [choice.text for choice in question.choices]
    normalised = [score / max(len(text), 1) for score, text in zip(scores, texts, strict=True)]
    check = {"assert": "the likeliest choice", "eq": texts[question.answer], "got": texts[chosen]}
    return Grade(
        "PASS" if passed else "FAIL",
        None if passed else "wrong_result",
        checks=[{**check, "status": passed}],
        passed=passed,
        total=question.total,
        normalised_passed=int(likeliest(normalised) == question.answer) if question.is_normalised else None,
        margin=round(best - second, 6),
        near_tie=best - second < slack(row.dtype or "float32"),
    )


def mismatch(row: AnswerRow, question: MultipleChoice) -> str | None:
    """Why the row cannot be an answer to this question."""
    asked = (row.model_extra or {}).get("choices")
    if asked is not None and asked != [choice.to_json() for choice in question.choices]:
        return "has other choices in this suite. Name the one that it came from with --interview"
    if not Grade.of_failure(row) and len(row.loglikelihoods or ()) != len(question.choices):
        return f"needs {len(question.choices)} 'loglikelihoods', one for each choice. Correct the row"
    return None
