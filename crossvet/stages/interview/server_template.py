"""Learns whether a server's chat template opens a reasoning block, of which a reply shows only the end."""

_PLAIN_REPLIES = 4


class ServerTemplate:
    """Until it is known to open none, no stop ends a reply before a closing mark. The reply is cut later."""

    def __init__(self) -> None:
        self._opens_reasoning = False
        self._plain_replies = 0

    @property
    def may_open_reasoning(self) -> bool:
        return self._opens_reasoning or self._plain_replies < _PLAIN_REPLIES

    def learn(self, starts_in_reasoning: bool) -> None:
        """From a reply that shows it: one with a mark, or one that the model itself ended."""
        if starts_in_reasoning:
            self._opens_reasoning = True
        else:
            self._plain_replies += 1
