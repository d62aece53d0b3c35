"""Each family is a module whose `draw` makes a question from dice and a level."""

from collections.abc import Callable, Mapping

from crossvet.suites.generated.dice import Dice
from crossvet.suites.generated.draft import Draft
from crossvet.suites.generated.families import lists, text

FAMILIES: Mapping[str, Callable[[Dice, int], Draft]] = {
    "lists": lists.draw,
    "text": text.draw,
}
