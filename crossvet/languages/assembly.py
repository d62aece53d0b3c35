"""Puts together the program that an answer wrote around its function, without the examples and tests."""

from collections import defaultdict
from collections.abc import Iterable

from crossvet.languages.outline import Outline, Placed
from crossvet.languages.set_up import SetUp


class Assembly:
    """First takes the statements that give the function its names, then all that may alter their values."""

    def __init__(self, outline: Outline, writes_on: bool) -> None:
        """With `writes_on`, what follows the function may be a base model's next exercise."""
        self._outline, self._chosen, self._writes_on = outline, outline.chosen, writes_on
        self._binders: defaultdict[str, list[Placed]] = defaultdict(list)
        for each in outline.usable:
            for name in each.statement.binds:
                self._binders[name].append(each)
        self._kept: set[Placed] = set()
        self._needed = {outline.name}

    def program(self) -> str:
        outline = self._outline
        self._keep([self._chosen, *filter(self._is_part_of_function, outline.usable)], is_for_function=True)
        required = set(self._kept)
        while found := dict(SetUp(outline, self._kept, self._needed).statements()):
            # Set-up that stands before the function is no example, so its failure is the answer's.
            required.update(each for each, writes in found.items() if writes and outline.is_before(each))
            self._keep(found, is_for_function=False)
        texts = (
            each.statement.text if each in required else outline.language.guarded(each.statement)
            for each in sorted(self._kept, key=self._order)
        )
        return "\n\n".join(filter(None, texts))

    def _is_part_of_function(self, each: Placed) -> bool:
        statement, is_own = each.statement, each.stretch == self._chosen.stretch
        if statement.is_setup:
            # An import or a directive after the function belongs to whatever the model went on to write.
            return each.position < self._chosen.position or (is_own and bool(statement.uses))
        is_wrapper = self._outline.name in statement.binds & statement.uses and not statement.functions
        return is_wrapper and is_own and each.position > self._chosen.position  # `fib = cache(fib)`

    def _keep(self, statements: Iterable[Placed], is_for_function: bool) -> None:
        """Keeps these, and all that gives them their names."""
        queue = sorted(statements, key=lambda each: each.position)
        self._kept.update(queue)
        while queue:
            for name in sorted(queue.pop().statement.uses - self._needed):
                self._needed.add(name)
                found = [each for each in self._sources(name, is_for_function) if each not in self._kept]
                self._kept.update(found)
                queue += found

    def _sources(self, name: str, is_for_function: bool) -> list[Placed]:
        """What binds a name: from the function's own stretch, else an earlier one, else a later one."""
        chosen, sources = self._chosen, self._binders.get(name, [])
        if name in self._outline.language.built_in_names:
            # An example's `str = "abc"` is not what the function means by `str`.
            sources = [each for each in sources if each.position < chosen.position or _defines(each, name)]
        if not sources:
            return []
        homes = {each.stretch for each in sources}
        home = max((stretch for stretch in homes if stretch <= chosen.stretch), default=min(homes))
        first, *others = (each for each in sources if each.stretch == home)

        def imports_itself(each: Placed) -> bool:
            """As the tests do that a model writes for a file of their own."""
            return each.statement.is_import and bool(first.statement.functions)

        found = [first] + [
            each
            for each in others
            if each.position < chosen.position
            or (_defines(each, name) and not imports_itself(each))
            or not self._rebinds_for_example(each, first, is_for_function)
        ]
        # A later definition replaces an earlier one.
        replaced = set([each for each in found if each.statement.functions and _defines(each, name)][:-1])
        return [each for each in found if each not in replaced]

    def _rebinds_for_example(self, each: Placed, first: Placed, is_for_function: bool) -> bool:
        """For a statement after the function, which gives a new value to a name that `first` bound."""
        outline, statement = self._outline, each.statement
        if outline.follows_example(each) or outline.language.declaration.match(statement.text):
            return True
        if statement.binds & statement.uses or first.statement.is_placeholder or not is_for_function:
            return False
        is_new_value = not statement.uses - outline.language.built_in_names
        has_other_purpose = each.stretch in outline.first_example or self._writes_on
        return statement.reports or (is_new_value and (has_other_purpose or bool(first.statement.functions)))

    def _order(self, each: Placed) -> tuple[bool, bool, int]:
        """Definitions from a later block go first, since a default value or a decorator may need them."""
        statement, chosen = each.statement, self._chosen
        is_own = each.stretch == chosen.stretch and each.position >= chosen.position
        acts_later = each.stretch > chosen.stretch and statement.acts and not statement.functions
        is_first = statement.is_import or (statement.is_setup and not statement.uses)
        return not is_first, is_own or acts_later, each.position


def _defines(placed: Placed, name: str) -> bool:
    statement = placed.statement
    return statement.is_import or any(function.name == name for function in statement.functions)
