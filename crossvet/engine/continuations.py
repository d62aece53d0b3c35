"""The tokens that a choice is scored on, and the tree that a question's choices make."""

from collections.abc import Iterable
from dataclasses import dataclass

from crossvet.engine.protocol import Continuation, Tokenizer
from crossvet.engine.tokenizer import HubTokenizer
from crossvet.records.rows import Choice


def continuation_of(choice: Choice, tokenizer: Tokenizer) -> Continuation:
    """A word's token starts with the space before it, so a context's last spaces belong to what follows."""
    context, whole = choice.context.rstrip(), choice.context + choice.continuation
    alone = tokenizer.encode(context)
    if isinstance(tokenizer, HubTokenizer) and tokenizer.feeds_an_encoder:
        return Continuation(tuple(alone), tuple(tokenizer.encode_bare(whole[len(context) :])))
    joined = tuple(tokenizer.encode(whole))
    return Continuation(joined[: len(alone)], joined[len(alone) :])


@dataclass(frozen=True)
class Tree:
    """Several texts, with each start that they share written once."""

    tokens: tuple[int, ...]
    paths: tuple[tuple[int, ...], ...]
    """For each text, the places of its tokens. Its last is left out, since nothing is predicted from it."""


def merged(continuations: Iterable[Continuation]) -> Tree:
    places: dict[tuple[int, int], int] = {}
    paths = []
    for each in continuations:
        path = [-1]
        for token in (each.context + each.tokens)[:-1]:
            path.append(places.setdefault((path[-1], token), len(places)))
        paths.append(tuple(path[1:]))
    return Tree(tuple(token for _, token in places), tuple(paths))
