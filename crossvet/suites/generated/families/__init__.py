"""Each family is a module whose `draw` makes a question from dice and a level."""

from collections.abc import Callable, Mapping

from crossvet.suites.generated.dice import Dice
from crossvet.suites.generated.draft import Draft
from crossvet.suites.generated.families import formats, grid, lists, machine, pricing, records, text

FAMILIES: Mapping[str, Callable[[Dice, int], Draft]] = {
    "formats": formats.draw,
    "grid": grid.draw,
    "lists": lists.draw,
    "machine": machine.draw,
    "pricing": pricing.draw,
    "records": records.draw,
    "text": text.draw,
}
