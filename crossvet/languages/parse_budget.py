"""Keeps reading linear, however a text loops."""

_AT_FIRST = 200_000
_CHARACTERS_FOR_ONE_MORE = 4


class ParseBudget:
    """A reader tries each line as the start of a statement, and a try may run to the end of the text.

    Once failed tries have cost more than the text so far has earned, lines pass for prose untried.
    Declarations have an account of their own, so that a function is still found after a page of junk.
    """

    def __init__(self) -> None:
        self._wasted = {True: 0, False: 0}

    def allows(self, position: int, is_declaration: bool) -> bool:
        return self._wasted[is_declaration] <= _AT_FIRST + position // _CHARACTERS_FOR_ONE_MORE

    def waste(self, effort: int, is_declaration: bool) -> None:
        """The unit is what tree-sitter spends on a character that does not parse, a few microseconds."""
        self._wasted[is_declaration] += effort
