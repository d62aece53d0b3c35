"""Tables for a terminal. It imports no stage, so that light commands stay quick."""

from collections.abc import Iterable

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from crossvet.errors import printable

_UNWRAPPED = 1000


def plain(value: object, style: str = "") -> Text:
    """rich would read a bare string's square brackets as markup."""
    return Text(printable(value), style)


def command_line(command: str) -> Text:
    """Left for the terminal to wrap, so that it can be copied whole."""
    return Text(f"  {printable(command)}", no_wrap=True, overflow="ignore")


def table(headings: Iterable[str], numeric: Iterable[str] = ()) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        grid.add_column(plain(heading), overflow="fold")
    for heading in numeric:
        grid.add_column(plain(heading), justify="right", no_wrap=True)
    return grid


def as_text(view: RenderableType, *, for_terminal: bool = False) -> str:
    """In a pipe or a file, lines are neither wrapped, padded nor coloured."""
    console = Console() if for_terminal else Console(width=_UNWRAPPED, color_system=None)
    with console.capture() as capture:
        console.print(view, crop=False)
    return "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())
