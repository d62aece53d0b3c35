"""Takes away what a model writes around its answer: reasoning, special tokens and the forms of fences."""

import re
from functools import cache

from crossvet.extensions import LANGUAGES
from crossvet.languages.language import Language
from crossvet.records.rows import DEFAULT_LANGUAGES

FENCE = "```"

_REASONING = re.compile(r"(?P<tag>^ ?<think(?:ing)?>|(?P<closes></think(?:ing)?>))", re.MULTILINE)
_SPECIAL_TOKEN = (
    r"<[|\uff5c][^<>\n]{1,40}[|\uff5c]>"
    r"|<(?:/?s|EOT|eos|end_of_turn|fim[_-]\w{1,12}|file_sep|MID|PRE|SUF|unk|pad)>"
)
# The tags are habits of models, which write [PYTHON] around code in any language.
_WRAPPING = rf"""
      (?P<fence>(?:`{{3,}}+|^[ \t]*~{{3,}}+)(?:[\w+-]{{1,12}}$|[ \t]*(?:LABELS)\b)?)
    | ^[ ]?(?:python|javascript|js)[ ]+(?=(?:import|from|def|const|let|var|function)[ ]|\#|//)
    | (?<![\w\])])\[(?:PYTHON|JAVASCRIPT|JS|CODE|INST|TESTS?)\] | \[/[A-Z]{{2,10}}\]
    | </?(?:(?:code|pre|script)(?:[ ][^<>\n]{{0,80}})?|python|javascript|answer)>
    | (?P<token>{_SPECIAL_TOKEN})
"""
# Inside a string or a comment, markup is only text.
_QUOTED = (
    r"""(?<!\w)[rbfu]{0,2}(?:"(?:\\.|[^"\\\n]){0,200}"|'(?:\\.|[^'\\\n]){0,200}')"""
    r"|(?<=[ \t]{2})(?:\#|//)[ ].*"
)
_QUOTED_OR_REASONING = re.compile(f"{_QUOTED}|{_REASONING.pattern}", re.MULTILINE)
_CLOSING_BRACE = re.compile(r"\s{0,8}\}")


@cache
def _likely(language: Language) -> tuple[Language, ...]:
    """Models mix up the language that was asked for with the commonest ones."""
    return language, *(LANGUAGES[name] for name in DEFAULT_LANGUAGES)


@cache
def fence_labels(language: Language) -> frozenset[str]:
    return frozenset(label for each in _likely(language) for label in each.fence_labels)


@cache
def _quoted_or_markup(language: Language) -> re.Pattern[str]:
    labels = "|".join(map(re.escape, sorted(fence_labels(language), reverse=True)))
    return re.compile(f"{_QUOTED} | (?P<markup>{_WRAPPING.replace('LABELS', labels)})", re.VERBOSE | re.M)


def without_reasoning(answer: str, starts_in_reasoning: bool = False) -> str:
    """An unclosed `<think>` runs to the end, and a lone `</think>` closes one that the prompt opened."""
    kept, position, is_reasoning = "", 0, starts_in_reasoning
    while True:
        tags = (_REASONING if is_reasoning else _QUOTED_OR_REASONING).finditer(answer, position)
        tag = next((tag for tag in tags if tag["tag"] and (tag["closes"] or not is_reasoning)), None)
        if tag is None:
            return kept if is_reasoning else kept + answer[position:]
        if not is_reasoning:
            kept = "" if tag["closes"] else kept + answer[position : tag.start()]
        position, is_reasoning = tag.end(), not tag["closes"]


def up_to_comment(text: str, language: Language, start: int = 0) -> str:
    """For `--stopcomment`: ends at the first unindented comment after `start` and a function's beginning."""
    function = re.search("|".join(each.any_function for each in _likely(language)), text)
    signs = "|".join(re.escape(each.syntax.comment_sign) for each in _likely(language))
    unindented = re.compile(rf"^(?:{signs}|/\*)", re.MULTILINE)
    comment = unindented.search(text, max(start, function.end())) if function else None
    return text[: comment.start()] if comment else text


def plain_fences(answer: str, language: Language) -> str:
    """Each fence, code tag and special token becomes a bare fence on a line of its own.

    Models leave fences unclosed, double them and put code beside them, so all that a fence can be trusted
    to say is that one stretch of text ends here.
    """
    answer = answer.replace("\r\n", "\n").replace("\r", "\n")

    def replace(match: re.Match[str]) -> str:
        if not match["markup"]:
            return match[0]
        if match["token"] and _CLOSING_BRACE.match(answer, match.end()):
            return ""  # the end of a filled-in middle, before the template's own brace
        before = answer[max(match.start() - 80, 0) : match.start()].rpartition("\n")[2]
        ends_line = answer[match.end() : match.end() + 1] in ("", "\n")
        if match["fence"] and not before.strip() and ends_line:
            return match[0].replace("~", "`")  # left as it is, since it may be part of a docstring
        return f"\n{FENCE}\n"

    return _quoted_or_markup(language).sub(replace, answer)
