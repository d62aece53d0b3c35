"""The languages that crossvet can grade."""

from collections.abc import Mapping

from crossvet.languages.javascript.language import JavaScript
from crossvet.languages.language import Language
from crossvet.languages.python.language import Python

LANGUAGES: Mapping[str, Language] = {language.name: language for language in (Python(), JavaScript())}
