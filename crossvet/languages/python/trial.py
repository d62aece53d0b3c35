"""Runs inside the sandbox: loads an answer and its tests, and says whose fault a failure is."""

import json
import linecache
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from traceback import walk_tb
from types import CodeType, FrameType, ModuleType
from typing import Any, NoReturn

from crossvet.languages.python.channel import cause_of, describe
from crossvet.languages.python.watched_tests import TestFile, Watcher

_REPORT = 3
_OPERATIONS = ("call", "getitem", "iter", "len", "bool", "contains", "eq", "str", "mro_entries")
_dumps, _write, _getpid = json.dumps, os.write, os.getpid


class Trial:
    """It is also the finder and the loader of the answer's module and the tests'."""

    def __init__(
        self, token: str, solution: str, entry_point: str | None, is_stand_in: bool, tests_use_the_file: bool
    ) -> None:
        self._token, self._pid = token, _getpid()
        self.solution = str(Path(solution).absolute())
        self._entry_point, self._is_stand_in = entry_point, is_stand_in
        self.tests: dict[str, TestFile] = {}
        self.watcher = Watcher(self.tests, self._is_the_answers)
        self.answers_names: dict[str, Any] = {}
        self.was_used, self._was_loaded = False, tests_use_the_file
        self._code: CodeType

    def tell(self, **report: object) -> None:
        if _getpid() == self._pid:  # and not in a process that the answer forked
            _write(_REPORT, _dumps({**report, "token": self._token}).encode() + b"\n")

    def compile(self, tests: list[str]) -> bool:
        try:
            for path in (Path(name).absolute() for name in tests):
                self.tests[str(path)] = TestFile(str(path), path.read_text("utf-8"), self._entry_point)
        except (SyntaxError, ValueError, RecursionError) as error:
            self.tell(broken=describe(error))
            return False
        try:
            self._code = compile(Path(self.solution).read_bytes(), self.solution, "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            self.tell(cause="syntax_error", detail=describe(error))
            return False
        return True

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        if not any(Path(each).stem == name.rpartition(".")[2] for each in (self.solution, *self.tests)):
            return None
        found = PathFinder.find_spec(name, path)
        if not found or found.origin not in (self.solution, *self.tests):
            return None
        return spec_from_file_location(name, found.origin, loader=self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def get_code(self, name: str) -> CodeType:
        """For `runpy`."""
        return self._code

    def exec_module(self, module: ModuleType, as_main: bool = False) -> None:
        names = vars(module)
        if module.__file__ == self.solution:
            self._load_the_answer(names)
            return
        if self._entry_point:
            sys.modules["solution"] = module
            with suppress(Exception):  # they end where the prompt's function begins, which may be anywhere
                exec(Path(".helpers.py").read_bytes(), names)
            self._load_the_answer(names)
        names.update(self.watcher.names, **({"__name__": "__main__"} if as_main else {}))
        exec(self.tests[str(module.__file__)].code, names)

    def candidate(self, module: ModuleType) -> Any:
        return eval(self._entry_point or "solution", vars(module))

    def _load_the_answer(self, names: dict[str, Any]) -> None:
        self._was_loaded = True
        if self._is_stand_in:
            self._stand_in(names)
        else:
            exec(self._code, names)
        self.answers_names = dict(names)

    def _stand_in(self, names: dict[str, Any]) -> None:
        def use(*_: object, **__: object) -> NoReturn:
            self.was_used = True
            raise NotImplementedError

        def attribute(name: str, then: Callable[[], object]) -> object:
            if name.startswith(("_", "pytest")):  # pytest asks these of all that a test module holds
                raise AttributeError(name)
            return then()

        methods: dict[str, object] = {f"__{name}__": use for name in _OPERATIONS}
        kind = type("StandIn", (), methods | {"__getattr__": lambda _, name: attribute(name, use)})
        if self._entry_point:
            names[self._entry_point] = kind()
        else:
            names["__getattr__"] = lambda name: attribute(name, kind)

    def _is_the_answers(self, kind: type) -> bool:
        code = getattr(kind.__eq__, "__code__", None)
        if code and code.co_filename in (self.solution, *self.tests):
            return bool(code.co_filename == self.solution)
        return kind.__module__ == self.answers_names.get("__name__")

    @contextmanager
    def noting_use(self) -> Iterator[None]:
        """Watches only until the first call into the answer, so it costs next to nothing."""

        def note(frame: FrameType, event: str, _: object) -> None:
            code, caller = frame.f_code, frame.f_back
            is_entry = code.co_filename == self.solution and code.co_name != "<module>"
            if is_entry and caller and caller.f_code.co_filename != self.solution:
                self.was_used = True
                sys.settrace(None)

        sys.settrace(None if self.was_used else note)
        try:
            yield
        finally:
            sys.settrace(None)

    def came_from_the_answer(self, error: BaseException) -> bool:
        return any(frame.f_code.co_filename == self.solution for frame, _ in walk_tb(error.__traceback__))

    def _is_a_forgotten_name(self, error: BaseException) -> bool:
        """Unless the tests take all the answer's names, no answer could have given it."""
        takes_all = self._entry_point or any(
            re.search(r"import \*|exec\(", each.source) for each in self.tests.values()
        )
        return type(error) is NameError and not takes_all

    def failure(self, error: BaseException) -> dict[str, str]:
        """A `cause` and a `detail`, or `broken` if no answer could have avoided it."""
        places = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
        own = [line for file, line in places if file == self.solution]
        statements = (
            self.tests[file].statement_at(line) for file, line in places[::-1] if file in self.tests
        )
        statement, sides, self.watcher.sides = next(statements, ""), self.watcher.sides, None
        at = f", at {statement}" if statement else ""
        if own:
            line = linecache.getline(self.solution, own[-1]).strip()[:200]
            return {"cause": cause_of(error), "detail": f"{describe(error)}, from `{line}`{at}"}
        if isinstance(error, ModuleNotFoundError) or self._is_a_forgotten_name(error) or not self._was_loaded:
            return {"broken": describe(error) + at}
        if isinstance(error, AssertionError) or type(error).__name__ == "Failed":
            found = f"the two sides were {sides[0]} and {sides[1]}" if sides else ""
            told = "; ".join(filter(None, (found, str(error).strip()[:600]))) or "it failed"
            return {"cause": "wrong_result", "detail": f"{statement}: {told}".removeprefix(": ")}
        is_absent = isinstance(error, ImportError | NameError) or (
            isinstance(error, AttributeError) and isinstance(error.obj, ModuleType)
        )
        is_misnamed = is_absent or (isinstance(error, TypeError) and " argument" in str(error))
        return {
            "cause": "wrong_signature" if is_misnamed else cause_of(error),
            "detail": describe(error) + at,
        }
