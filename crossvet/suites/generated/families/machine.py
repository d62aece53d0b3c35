"""A small machine to simulate: a list of commands acts on a number, a spare, a stack and a switch."""

from operator import itemgetter

from crossvet.suites.generated.cases import Cases
from crossvet.suites.generated.dice import Dice
from crossvet.suites.generated.draft import Draft, indented
from crossvet.suites.generated.rule import Rule
from crossvet.suites.generated.wording import function_name, listed, numbered, taking

_NUMBERS = ("charge", "count", "counter", "credit", "depth", "height", "level", "pressure", "score", "speed")
_ITEMS = ("action", "command", "event", "instruction", "key", "message", "signal", "token")
# None suggests what it does.
_TAGS = (
    "amber", "beep", "blue", "click", "east", "echo", "green", "knock", "north", "ping", "pulse", "red",
    "ring", "tap", "tick", "west",
)  # fmt: skip
_UNKNOWN = ("idle", "noise", "wait", "other")
_AMOUNT = range(2, 13)


def _sets(words: str, python: str, javascript: str, since: int = 1, **choices: range) -> Rule:
    return Rule(words, f"$x = {python}", f"$x = {javascript};", since, "", (), **choices)


_COMMANDS = (
    Rule("adds $n to the $x|raises the $x by $n", "$x += $n", "$x = $x + $n;", n=_AMOUNT),
    Rule("subtracts $n from the $x|lowers the $x by $n", "$x -= $n", "$x = $x - $n;", n=_AMOUNT),
    Rule("multiplies the $x by $n", "$x *= $n", "$x = $n * $x;", n=range(2, 5)),
    _sets("sets the $x to $n|resets the $x to $n", "$n", "$n", 2, n=range(10)),
    _sets("replaces the $x with $n minus the $x", "$n - $x", "-$x + $n", 2, n=_AMOUNT),
    _sets(
        "adds $n to the $x if the $x is even, and otherwise subtracts $m",
        "$x + $n if $x % 2 == 0 else $x - $m",
        "$x % 2 ? $x - $m : $x + $n",
        2,
        n=_AMOUNT,
        m=_AMOUNT,
    ),
    _sets(
        "subtracts $n from the $x, and then raises it to $m if it is below that",
        "max($x - $n, $m)",
        "Math.max($m, $x - $n)",
        2,
        n=_AMOUNT,
        m=range(4),
    ),
    _sets(
        "adds $n to the $x, and then lowers it to $m if it is above that",
        "min($x + $n, $m)",
        "Math.min($m, $x + $n)",
        2,
        n=range(2, 8),
        m=range(10, 21),
    ),
    Rule(
        "exchanges the $x and the spare|swaps the values of the $x and the spare",
        "$x, spare = spare, $x",
        "[$x, spare] = [spare, $x];",
        since=3,
        near=["$x = spare"],
    ),
    Rule(
        "adds the spare to the $x, and then adds $n to the spare",
        "$x += spare\nspare += $n",
        "$x = $x + spare;\nspare = spare + $n;",
        since=3,
        n=_AMOUNT,
    ),
    Rule(
        "flips the switch, and then adds $n to the $x if the switch is now on",
        "is_on = not is_on\nif is_on:\n    $x += $n",
        "isOn = !isOn;\n$x += isOn ? $n : 0;",
        since=3,
        near=["is_on = True\n$x += $n"],
        n=_AMOUNT,
    ),
    Rule(
        "subtracts $n from the $x if the switch is on, and otherwise turns the switch on",
        "if is_on:\n    $x -= $n\nis_on = True",
        "if (isOn) $x -= $n;\nelse isOn = true;",
        since=4,
        near=["$x -= $n\nis_on = True"],
        n=_AMOUNT,
    ),
    Rule(
        "takes the top number off the stack, if there is one, and adds it to the $x",
        "if stack:\n    $x += stack[-1]\n    stack = stack[:-1]",
        "$x += stack.pop() ?? 0;",
        since=4,
        near=["$x += sum(stack[-1:])", "$x += sum(stack[:1])\nstack = stack[1:]"],
    ),
    Rule(
        "pushes the $x onto the stack, and then adds the stack's size to the $x",
        "stack = stack + [$x]\n$x += len(stack)",
        "$x += stack.push($x);",
        since=4,
        near=["$x += 1"],
    ),
    Rule(
        "pushes $n onto the stack, and then subtracts the sum of the stack from the $x",
        "stack = stack + [$n]\n$x -= sum(stack)",
        "stack.push($n);\nfor (const each of stack) $x -= each;",
        since=4,
        near=["$x -= $n"],
        n=range(2, 7),
    ),
)
# Each part is mentioned only if a command uses it: its words, and its start in each language.
_PARTS = {
    "spare": ("a spare number that starts at 0", "spare = 0", "let spare = 0;"),
    "stack": ("a stack that starts empty", "stack = []", "const stack = [];"),
    "is_on": ("a switch that starts off", "is_on = False", "let isOn = false;"),
}


def draw(dice: Dice, level: int) -> Draft:
    number, item, start = dice.pick(_NUMBERS), dice.pick(_ITEMS), dice.between(0, 9)
    ignored = {dice.pick(_UNKNOWN): lambda state: state}
    cases = Cases(dice, "x, spare, stack, is_on", (start, 0, [], False), itemgetter(0), ignored)
    cases.grow(_COMMANDS, level, level, _TAGS).add_inputs(9, 7, 5, 3, 1, 0)
    effects, python, javascript = cases.branches(item, {"x": number})
    told = [f'"{tag}" {effect}' for tag, effect in zip(cases.steps, effects, strict=True)]
    parts = [part for name, part in _PARTS.items() if any(s.rule.uses(name) for s in cases.steps.values())]
    opening = f"the final {number}, which starts at {start}"
    if level == 1:
        output = f"{opening}. Each {told[0]}, and any other {item} does nothing"
    else:
        opening += f". There is also {listed([part[0] for part in parts])}" if parts else ""
        order = dice.pick((f"Go through the {item}s in order", f"The {item}s act one after another"))
        output = numbered(f"{opening}. {order}", told, f"Any other {item} does nothing")
    return Draft(
        function_name(dice, f"{item}s", ("apply", "follow", "play", "process", "replay", "run", "simulate")),
        {f"{item}s": "list[str]"},
        "int",
        taking(dice, dice.pick((f"a list of {item}s, which are strings", f"a list of {item} strings"))),
        output,
        [
            f"{number} = {start}",
            *(part[1] for part in parts),
            f"for {item} in {item}s:\n{indented([python], '    ')}",
            f"return {number}",
        ],
        [
            f"let {number} = {start};",
            *(part[2] for part in parts),
            f"for (const {item} of {item}s) {{\n{indented([javascript], '  ')}\n}}",
            f"return {number};",
        ],
        [[[each.tag for each in items]] for items in cases.inputs],
        list(map(cases.result, cases.inputs)),
    )
