"""Winogrande: a sentence with a blank, and two options for it. The publishers' JSONL, or llama.cpp's CSV."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, field_validator

from crossvet.errors import InputError
from crossvet.files import read_lines
from crossvet.questions.multiple_choice import MultipleChoice
from crossvet.records.rows import Choice

_COLUMNS = ("sentence", "option1", "option2", "answer")
_SLIPS = (
    (r" (?=[,.;:!?]{1,3}(?: |$))", ""),  # a space before punctuation
    (r"([,.;:!?]) \1(?=[^\W\d])", r"\1 "),  # a mark on both sides of a space
    (r"(?<!\.)\.\.(?!\.)", "."),  # three are an ellipsis
    (r"([,;:!?])\1+", r"\1"),
)
_Option = Annotated[str, Field(min_length=1)]
_Lines = list[tuple[int, list[str]]]


class WinograndeEntry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    sentence: str
    option1: _Option
    option2: _Option
    answer: int = Field(ge=1, le=2)

    @field_validator("sentence")
    @classmethod
    def _has_one_blank(cls, sentence: str) -> str:
        if (blanks := sentence.count("_")) != 1:
            raise ValueError(f"it has {blanks} underscores, and needs one for the blank")
        return sentence

    def question(self, number: int) -> MultipleChoice:
        before, after = self.sentence.split("_")
        choices = tuple(
            Choice(context=before + option, continuation=f" {after.strip()}", text=option)
            for option in (self.option1, self.option2)
        )
        return MultipleChoice(f"Winogrande/{number}", self.sentence, choices, self.answer - 1)

    def tidied(self) -> "WinograndeEntry":
        sentence = " ".join(self.sentence.split())
        for slip, correction in _SLIPS:
            sentence = re.sub(slip, correction, sentence)
        options = [" ".join(option.split()) for option in (self.option1, self.option2)]
        if sentence.startswith("_"):
            options = list(map(_capitalised, options))
        fields = {"sentence": _capitalised(sentence), "option1": options[0], "option2": options[1]}
        return self.model_copy(update=fields)


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def csv_entries(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line and fields. Without a header, the columns are an index and then the usual four."""
    lines = _table(path)
    names = ["index", *_COLUMNS]
    if header := next((n for n, (_, cells) in enumerate(lines, start=1) if _is_header(cells)), None):
        if not any(_is_question(cells) for _, cells in lines[:header]):
            (line, cells), lines = lines[header - 1], lines[header:]
            names = list(map(_column_name, cells))
            if twice := [name for name in _COLUMNS if names.count(name) > 1]:
                raise InputError(f"{path}:{line}: the column '{twice[0]}' is given twice. Remove one.")
    else:  # a title has few cells
        lines = list(dropwhile(lambda line: sum(map(bool, line[1])) < len(_COLUMNS), lines))
    for line, cells in lines:
        if any(cells[len(names) :]):
            raise InputError(
                f"{path}:{line}: this row has {len(cells)} cells, not {len(names)}. "
                "Put a sentence in quotes if it holds a comma."
            )
        yield line, {name: cell for name, cell in zip(names, cells, strict=False) if cell}


def _table(path: Path) -> _Lines:
    """Spreadsheets part cells with commas, semicolons or tabs. The one that gives the most questions wins."""
    text = list(read_lines(path))

    def fit(delimiter: str) -> int:
        return sum(map(_is_question, csv.reader(text, delimiter=delimiter)))

    reader = None
    try:
        reader = csv.reader(text, delimiter=max(",;\t", key=fit), strict=True, skipinitialspace=True)
        lines = [(reader.line_num, list(map(str.strip, cells))) for cells in reader]
    except csv.Error as error:
        place = f"{path}:{reader.line_num}" if reader else path
        raise InputError(f"{place}: broken CSV ({error}). Check the quotes.") from error
    used = sorted({column for _, cells in lines for column, cell in enumerate(cells) if cell})
    return [(line, [cells[n] for n in used if n < len(cells)]) for line, cells in lines if any(cells)]


def _column_name(cell: str) -> str:
    return re.sub(r"[\s_]", "", cell).lower()


def _is_header(cells: Sequence[str]) -> bool:
    return {"sentence", "option1"} <= set(map(_column_name, cells))


def _is_question(cells: Sequence[str]) -> bool:
    return (
        sum(map(bool, cells)) >= len(_COLUMNS)
        and any("_" in cell for cell in cells)
        and not _is_header(cells)
    )
