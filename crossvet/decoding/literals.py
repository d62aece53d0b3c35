"""Verbose patterns for the strings and regexes of code, where a tag or a fence is only text.

They serve in text that mixes prose with code in any language. So a literal that runs over several lines
counts only where a program could start one.
"""

STRING = r"""(?<![\w\\])[rbfuRBFU]{0,2}(?: "(?>(?:\\.|[^"\\\n])*)" | '(?>(?:\\.|[^'\\\n])*)' )"""
_VALUE_START = r"(?: (?<=[=(,\[{:+?]) | (?<==>) | (?<=\breturn) )[ \t]{0,40}+"
_LONG_STRING = rf"""(?: ^[ \t]{{0,40}}+ | {_VALUE_START} )[rbfuRBFU]{{0,2}}
    (?: \"\"\"(?s:\\.|[^\\])*?\"\"\" | '''(?s:\\.|[^\\])*?''' )"""
_TEMPLATE = rf"""(?<![`\\])`(?>(?:\\.|[^`\\\n])+)`(?!`)
    | (?: {_VALUE_START} | (?<=\.raw) )`(?>(?s:\\.|[^`\\])+)`(?!`)"""
_REGEX = rf"{_VALUE_START}/(?![/*])(?>(?:\\.|\[(?>(?:\\.|[^\]\\\n]){{0,80}})\]|[^/\\\n\[]){{1,200}})/"

LITERAL = f"{_LONG_STRING} | {STRING} | {_TEMPLATE} | {_REGEX}"
"""Compile it with `re.VERBOSE | re.MULTILINE`."""
