"""The prompts of an interview, and the items of work that they come to."""

import hashlib
import threading
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile, gettempdir

from crossvet.errors import InputError
from crossvet.files import StrPath, writing
from crossvet.observer import Observer
from crossvet.records.ndjson import read_rows, row_line
from crossvet.records.rows import PromptRow, QuestionKey, prefill_of
from crossvet.stages.interview.generation import Generation
from crossvet.stages.interview.scoring import method_for
from crossvet.stages.interview.work import WorkItem
from crossvet.stages.prepare.templates import OutputTemplate


class Prompts:
    """Keeps a copy on disk, since the rows may outgrow memory and their file may change under a long run."""

    def __init__(self, path: Path, rows: Iterable[PromptRow], templateout: StrPath | None = None) -> None:
        self.path = path
        self._places: list[tuple[QuestionKey, int]] = []
        self._lock = threading.Lock()
        kinds: dict[object, PromptRow] = {}
        fields: set[str] = set()
        methods: set[type[Generation]] = set()
        self.have_prefills = False
        content = hashlib.sha256()
        with writing(Path(gettempdir())):
            self._copy = TemporaryFile()  # noqa: SIM115 (lives as long as this object)
            weakref.finalize(self, self._copy.raw.close)
            for row in rows:
                line = row_line(row).encode()
                self._places.append((row.question, self._copy.tell()))
                self._copy.write(line)
                content.update(line)
                fields.update(row.text_fields)
                methods.add(method_for(row))
                self.have_prefills |= prefill_of(row.prompt) is not None
                kinds.setdefault((row.question[0], row.language, row.template), row)
            self._copy.flush()
        if len(methods) > 1:
            raise InputError(f"{path} mixes multiple choice with other prompts. Put them in two files.")
        self.method = next(iter(methods), Generation)
        if templateout and not self.method.takes_output_template:
            raise InputError(f"{path} is multiple choice, which takes no --templateout. Leave it out.")
        self.digest = content.hexdigest()
        self.kinds = list(kinds.values())
        """The first row of each suite, language and template."""
        self.templateout = None if templateout is None else OutputTemplate(templateout, fields)
        if self.templateout:
            self.templateout.wrap(self.kinds[0], "")  # a template that cannot render should fail now

    @classmethod
    def read(cls, path: StrPath, templateout: StrPath | None, observer: Observer) -> "Prompts":
        return cls(Path(path), read_rows(Path(path), PromptRow), templateout).checked(observer)

    def with_rows(self, rows: Iterable[PromptRow]) -> "Prompts":
        """Some of the same prompts, with the same output template."""
        part = Prompts(self.path, rows)
        part.templateout = self.templateout
        return part

    def checked(self, observer: Observer) -> "Prompts":
        if self.templateout is None and (template := self.kinds[0].template or "").endswith("-input"):
            observer.warn(
                f"{template} writes the start of the function, which its answers will lack. "
                f"Add --templateout {template.removesuffix('-input')}-output."
            )
        return self

    def __len__(self) -> int:
        return len(self._places)

    def items(self, iterations: int, answers_each: int) -> Iterator[WorkItem]:
        """A question that the file repeats gets further samples, so every row has its own identity."""
        taken: Counter[QuestionKey] = Counter()
        for question, offset in self._places:
            with self._lock:
                self._copy.seek(offset)
                line = self._copy.readline()
            for _ in range(iterations):
                first = taken[question]
                taken[question] += answers_each
                yield WorkItem(question, range(first, first + answers_each), line)
