"""A suite, its questions and their checks."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from crossvet import limits
from crossvet.budget import METHODS
from crossvet.errors import InputError, first_line, suggest
from crossvet.files import digest
from crossvet.records.rows import Choice, SuiteReference

OPTIONAL_FIELDS = frozenset({"Fact", "Description"})

# All that a check's expression can use besides `f`.
CHECK_FUNCTIONS: Mapping[str, Any] = {
    **{kind.__name__: kind for kind in (bool, dict, float, int, list, set, str)},
    **{function.__name__: function for function in (abs, all, any, len, max, min, round, sorted, sum)},
    # simpleeval refuses the built-in itself, which is harmless on plain data.
    "isinstance": lambda value, kind: isinstance(value, kind),
}
_FUNCTION_ATTRIBUTES = ("name", "args", "call")


class Check(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    expression: str = Field(alias="assert")
    eq: Any = None
    eq_any: list[Any] | None = Field(None, alias="eq-any", min_length=1)
    weight: int = Field(1, ge=0, le=10**9)

    @field_validator("expression")
    @classmethod
    def _uses_known_names(cls, expression: str) -> str:
        """A slip in a check would otherwise be scored against every model."""
        if len(expression) > limits.EXPRESSION:
            raise ValueError(f"over {limits.EXPRESSION:,} characters")
        try:
            nodes = list(ast.walk(ast.parse(expression.strip(), mode="eval")))
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise ValueError(f"not a Python expression ({first_line(error)})") from error
        level = nodes[:1]
        for _ in range(limits.NESTING + 1):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            raise ValueError(f"nested over {limits.NESTING} levels deep")
        bound = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        for node in nodes:
            match node:
                case ast.Name(name) if name != "f" and name not in bound and name not in CHECK_FUNCTIONS:
                    known = ", ".join(["f", "True", "False", "None", *CHECK_FUNCTIONS])
                    raise ValueError(f"unknown name '{name}'; a check has {known}")
                case ast.Attribute(ast.Name("f"), attribute) if attribute not in _FUNCTION_ATTRIBUTES:
                    raise ValueError(f"f has no '{attribute}', only {', '.join(_FUNCTION_ATTRIBUTES)}")
                case ast.Attribute(ast.Subscript(ast.Attribute(ast.Name("f"), "args")), attribute) if (
                    attribute != "name"
                ):
                    raise ValueError(f"a parameter has no '{attribute}', only name")
                case ast.Lambda() | ast.NamedExpr() | ast.Starred():
                    raise ValueError("a check may not use lambda, := or *")
                case ast.Call(ast.Attribute(ast.Name("f")), _, [_, *_]):
                    raise ValueError("f.call takes its arguments by position")
                case ast.Attribute(_, attribute) if attribute.startswith("_"):
                    raise ValueError(f"a check may not use '{attribute}'")
                case ast.Call(ast.Attribute(owner, attribute)) if (
                    attribute not in METHODS and getattr(owner, "id", None) != "f"
                ):
                    raise ValueError(f"a check may not call the method '{attribute}'")
        return expression

    @model_validator(mode="after")
    def _expects_one_thing(self) -> "Check":
        if ("eq" in self.model_fields_set) == (self.eq_any is not None):
            raise ValueError("a check needs either 'eq' or 'eq-any'")
        _ = self.tree  # parsed now, since parsing on the grading threads is not safe in Python 3.11
        try:
            digest(self.expectation)
        except (TypeError, ValueError) as error:
            raise ValueError("YAML read the expected value as a date or a set; put it in quotes") from error
        return self

    @cached_property
    def tree(self) -> ast.stmt:
        return ast.parse(self.expression.strip()).body[0]

    @property
    def expectation(self) -> dict[str, JsonValue]:
        return {"eq": self.eq} if self.eq_any is None else {"eq-any": self.eq_any}


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Signature | None":
        if not (match := re.search(r"([\w$]+)\s*\((.*)\)", text, re.DOTALL)):
            return None
        name, parameters = match.groups()
        # Commas inside a default value or a type do not part parameters.
        nested = 1
        while nested:
            parameters, nested = re.subn(r"""[(\[{][^()\[\]{}]*[)\]}]|"[^"]*"|'[^']*'""", "_", parameters)
        words = (re.search(r"[\w$]+", part) for part in parameters.split(","))
        return cls(name, tuple(word[0] for word in words if word))


@dataclass(frozen=True)
class Question:
    name: str
    signature: Signature
    text_fields: Mapping[str, str]
    checks: tuple[Check, ...]
    solutions: Mapping[str, str]

    @property
    def total(self) -> int:
        return sum(check.weight for check in self.checks)


@dataclass(frozen=True)
class Inputs:
    """Tests that hold only arguments. The reference solution says what the results should be."""

    base: list[list[Any]]
    plus: list[list[Any]]
    tolerance: float
    oracle: str | None = None
    """Names a rule in `python_oracles`, where more than one result is right."""
    is_json: bool = True
    """False if the arguments hold tuples, sets or complex numbers."""
    is_large: bool = False
    """A right result takes more memory than answers usually get."""


@dataclass(frozen=True, eq=False)
class Task:
    """A question of the HumanEval family: one language, and one point for passing all its tests."""

    name: str
    language: str
    signature: Signature
    prompt: str
    helpers: str
    """The prompt's code before the function, which tests and answers may use."""
    solution: str
    tests: str | Inputs
    total = 1

    @property
    def text_fields(self) -> Mapping[str, str]:
        # A row's own `prompt` is what the model is sent. Templates see this one under that name.
        return {"task_id": self.name, "entry_point": self.signature.name, "task_prompt": self.prompt}

    @property
    def solutions(self) -> Mapping[str, str]:
        return {self.language: self.solution}


@dataclass(frozen=True)
class MultipleChoice:
    name: str
    prompt: str
    """For people to read. A model is given the choices."""
    choices: tuple[Choice, ...]
    answer: int
    is_normalised: bool = False
    """Whether its suite is also scored by log-likelihood per character."""
    total = 1


AnyQuestion = Question | Task | MultipleChoice


@dataclass(frozen=True)
class Suite:
    name: str
    source: str
    questions: Mapping[str, AnyQuestion]
    digest: str
    """Covers what is asked and checked, not how the files are laid out."""
    tidy: bool = False

    @property
    def is_multiple_choice(self) -> bool:
        return isinstance(next(iter(self.questions.values())), MultipleChoice)

    @property
    def code_questions(self) -> list[Question | Task]:
        return [each for each in self.questions.values() if not isinstance(each, MultipleChoice)]

    @cached_property
    def reference(self) -> SuiteReference:
        fields = {"name": self.name, "digest": self.digest, "source": self.source}
        return SuiteReference.model_validate(fields | {"tidy": True} if self.tidy else fields)

    def question(self, name: str) -> AnyQuestion:
        if name not in self.questions:
            raise InputError(
                f"The suite {self.name} has no question '{name}'. {suggest(name, self.questions)}"
            )
        return self.questions[name]
