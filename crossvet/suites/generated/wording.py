"""The parts of a statement that every family words alike."""

from collections.abc import Mapping, Sequence

from crossvet.suites.generated.dice import Dice
from crossvet.suites.generated.rule import Rule, Step, filled

# None says what the function does, since a model would take that for part of the task.
VERBS = ("adjust", "convert", "handle", "prepare", "process", "review", "revise", "rework", "transform")
_TAKING = ("which accepts", "that takes", "that accepts", "that receives", "that is given", "which takes")
_STEPS = (
    "after these steps, in order",
    "after the following steps, done one after another",
    "once you have done these steps in order",
    "after applying these steps from first to last",
)


def function_name(dice: Dice, noun: str, verbs: Sequence[str] = VERBS) -> str:
    verb = dice.pick(verbs)
    return f"{verb}_{noun}" if dice.chance(0.6) else verb + noun.capitalize()


def taking(dice: Dice, what: str) -> str:
    return f"{dice.pick(_TAKING)} {what}"


def listed(items: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join([", ".join(items[:-1]), items[-1]] if items[1:] else items)


def numbered(opening: str, items: Sequence[str], note: str = "") -> str:
    """Without its last full stop, which the template adds."""
    lines = [f"{number}. {item[0].upper()}{item[1:]}" for number, item in enumerate(items, start=1)]
    return f"{opening}:\n" + ".\n".join([*lines, note] if note else lines)


def texts_of(steps: Sequence[Step], names: Mapping[str, str]) -> tuple[list[str], list[str], list[str]]:
    """Their words, their Python and their JavaScript."""
    words, python, javascript = map(list, zip(*(step.texts(names) for step in steps), strict=True))
    return words, python, javascript


def told_in_order(
    dice: Dice, steps: Sequence[Step], usual_end: Rule, names: Mapping[str, str], note: str = ""
) -> tuple[str, str, list[str], list[str]]:
    """The type returned, the `Output` and both bodies. `usual_end` follows steps that return nothing."""
    words, python, javascript = texts_of(steps, names)
    if returns := steps[-1].rule.returns:
        result = words.pop()
    else:
        returns, result = usual_end.returns, filled(dice.pick(usual_end.wordings), names)
        python.append(filled(usual_end.python, names))
        javascript.append(filled(usual_end.javascript, names))
    if words[1:]:
        return returns, numbered(f"{result}, {dice.pick(_STEPS)}", words, note), python, javascript
    sentence = f"{result} after you {words[0]}" if words else result
    return returns, f"{sentence}. {note}" if note else sentence, python, javascript
