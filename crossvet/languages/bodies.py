"""Joins an answer that is only a function's body to the beginning that the prompt gave."""

import re
import textwrap
from collections.abc import Iterator

from crossvet.languages.excerpts import is_excerpt
from crossvet.languages.extraction import has_finished_function
from crossvet.languages.language import Language, Prose, Statement
from crossvet.languages.markup import FENCE, plain_fences

_FENCE_LINE = re.compile(rf"^([ \t]*{FENCE}.*\n?)", re.MULTILINE)
_RETURN = re.compile(r"\b(?:return|yield)\b")
# A sentence before the body, or after it.
_SENTENCES = re.compile(
    r"\A(?:\s*^[A-Z][\w']*[,!]? \w.*[:.!]\n)+|^\n[A-Z][\w']*,? [\w`](?s:.*)", re.MULTILINE
)
_MOST_BLOCKS = 8


def with_beginning(beginning: str, answer: str, language: Language, name: str, continues: bool) -> str | None:
    """The answer with `beginning` before its body. None if it is no body.

    `continues` means that the model was sent `beginning` as an unfinished program.
    """
    answer = plain_fences(answer, language)
    may_continue = continues or (answer.lstrip("\n")[:1].isspace() and FENCE not in answer)
    if may_continue and _is_finished(beginning + answer, language, name):
        return beginning + answer
    pieces = _FENCE_LINE.split(answer)
    if continues and (whole := _joined(beginning, pieces[0], language, name)):
        return whole + "".join(pieces[1:])
    parts = list(language.read(answer))
    if any(_declares(part, name) for part in parts):
        return None
    blocks = [place for place in range(0, len(pieces), 2) if _RETURN.search(pieces[place])][-_MOST_BLOCKS:]
    statements = (part for part in parts if isinstance(part, Statement))
    functions = {each.name for part in statements for each in part.functions if not each.is_stub}
    for place in reversed(blocks):
        if is_excerpt(pieces[place], [pieces[other] for other in blocks if other < place]):
            continue
        # Beside a whole function under another name, a fragment only explains it.
        if functions and functions.isdisjoint(re.findall(r"[\w$]+", pieces[place])):
            continue
        if whole := _joined(beginning, pieces[place], language, name):
            return "".join([*pieces[:place], whole, *pieces[place + 1 :]])
    return None


def _declares(part: Statement | Prose, name: str) -> bool:
    return part.broken_function == name if isinstance(part, Prose) else has_finished_function(part, name)


def _joined(beginning: str, body: str, language: Language, name: str) -> str | None:
    beginning = beginning.rstrip()
    last_line = beginning.rpartition("\n")[2]
    indent = last_line.removesuffix(last_line.lstrip()) or "    "
    endings = dict.fromkeys(("", language.syntax.body_end))
    programs = (f"{beginning}\n{form.rstrip()}{end}\n" for form in _forms(body, indent) for end in endings)
    return next((each for each in programs if _is_finished(each, language, name)), None)


def _forms(body: str, indent: str) -> Iterator[str]:
    for text in dict.fromkeys((body, _SENTENCES.sub("", body))):
        yield text
        yield indent + text.lstrip()  # a server stripped the space before the first line
        yield textwrap.indent(textwrap.dedent(text), indent)


def _is_finished(program: str, language: Language, name: str) -> bool:
    """Whether the function that the program begins with returns, and none of its body fell outside it."""
    parts = language.read(program)
    own = next((part for part in parts if _begins(part, name)), None)
    if not isinstance(own, Statement) or not own.returns:
        return False
    for part in parts:
        if isinstance(part, Prose):
            break
        if part.returns and not part.functions:
            return False
    return True


def _begins(part: Statement | Prose, name: str) -> bool:
    return (
        part.broken_function == name if isinstance(part, Prose) else name in part.binds and not part.is_import
    )
