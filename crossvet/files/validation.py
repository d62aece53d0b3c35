"""Says what is wrong with the content of a file that parsed."""

from pydantic import ValidationError

from crossvet.errors import InputError


def invalid(place: object, error: ValidationError) -> InputError:
    """The first thing that pydantic found wrong, in the user's terms."""
    problem = error.errors()[0]
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "missing":
        return InputError(f"{place}: '{key}' is missing. Add it.")
    if problem["type"] == "extra_forbidden":
        return InputError(f"{place}: unknown key '{key}'. Correct or remove it.")
    reason = (
        "expected a mapping"
        if problem["type"] == "model_type"
        else problem["msg"].removeprefix("Value error, ")
    )
    subject = f"'{key}': " if key else ""
    advice = "" if reason.endswith((".", "?")) else ". Correct it and try again."
    return InputError(f"{place}: {subject}{reason[0].lower()}{reason[1:]}{advice}")
