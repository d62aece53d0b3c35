"""Puts together the program that an answer wrote around its function, without the examples and tests."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from crossvet.languages.language import Function, Language, Statement


@dataclass(frozen=True, eq=False)
class Placed:
    statement: Statement
    position: int
    stretch: int
    """Counts the runs of code between fences and prose."""
    owner: str = ""
    """The class, if this statement only calls a method of it."""


def program(
    chosen: Placed, function: Function, placed: Sequence[Placed], language: Language, writes_on: bool
) -> str:
    """With `writes_on`, what follows the function may be a base model's next exercise."""
    return _Assembly(chosen, function, placed, language, writes_on).text()


class _Assembly:
    """First takes the statements that give the function its names, then all that may alter their values."""

    def __init__(
        self,
        chosen: Placed,
        function: Function,
        placed: Sequence[Placed],
        language: Language,
        writes_on: bool,
    ) -> None:
        self._chosen, self._language, self._writes_on = chosen, language, writes_on
        self._name = function.entry or function.name
        self._placed = placed
        own = {function.name, self._name}
        if chosen.owner:
            own |= {chosen.owner, f"{chosen.owner}.{function.name}"}
        self._definitions = [each for each in placed if each.statement.functions]
        callers = _reach(own, self._definitions, lambda statement: statement.runs)
        self._examples = {each for each in placed if each is not chosen and _is_example(each, callers)}
        if function.entry:  # `add = Solution().add` serves a method that calls itself by its bare name
            self._examples -= {each for each in placed if function.name in each.statement.binds}
        self._usable = [each for each in placed if each not in self._examples]
        self._near_function = _reach(own, self._usable)
        self._first_example: dict[int, int] = {}
        for each in placed:
            if each in self._examples and not self._is_before(each):
                self._first_example.setdefault(each.stretch, each.position)
        self._binders: defaultdict[str, list[Placed]] = defaultdict(list)
        for each in self._usable:
            for name in each.statement.binds:
                self._binders[name].append(each)
        self._kept: set[Placed] = set()
        self._needed = {self._name}

    def text(self) -> str:
        self._keep([self._chosen, *filter(self._is_part_of_function, self._usable)])
        required = set(self._kept)
        while found := self._set_up():
            # Set-up that stands before the function is no example, so its failure is the answer's.
            required.update(each for each, is_proven in found.items() if is_proven and self._is_before(each))
            self._keep(found)
        texts = (
            each.statement.text if each in required else self._language.guarded(each.statement)
            for each in sorted(self._kept, key=self._order)
        )
        return "\n\n".join(filter(None, texts))

    def _is_before(self, each: Placed) -> bool:
        return each.stretch == self._chosen.stretch and each.position < self._chosen.position

    def _is_part_of_function(self, each: Placed) -> bool:
        statement, is_own = each.statement, each.stretch == self._chosen.stretch
        if statement.is_setup:
            # An import or a directive after the function belongs to whatever the model went on to write.
            return each.position < self._chosen.position or (is_own and bool(statement.uses))
        is_wrapper = self._name in statement.binds & statement.uses and not statement.functions
        return is_wrapper and is_own and each.position > self._chosen.position  # `fib = cache(fib)`

    def _keep(self, statements: Iterable[Placed]) -> None:
        """Keeps these, and all that gives them their names."""
        queue = sorted(statements, key=lambda each: each.position)
        is_for_function = not self._kept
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
        if name in self._language.built_in_names:
            # An example's `str = "abc"` is not what the function means by `str`.
            sources = [each for each in sources if each.position < chosen.position or _defines(each, name)]
        if not sources:
            return []
        homes = {each.stretch for each in sources}
        home = max((stretch for stretch in homes if stretch <= chosen.stretch), default=min(homes))
        first, *others = (each for each in sources if each.stretch == home)
        found = [first] + [
            each
            for each in others
            if each.position < chosen.position
            or _defines(each, name)
            or not self._rebinds_for_example(each, first, is_for_function)
        ]
        # A later definition replaces an earlier one.
        replaced = set([each for each in found if each.statement.functions and _defines(each, name)][:-1])
        return [each for each in found if each not in replaced]

    def _rebinds_for_example(self, each: Placed, first: Placed, is_for_function: bool) -> bool:
        statement, example = each.statement, self._first_example.get(each.stretch)
        if (example is not None and each.position > example) or self._language.declaration.match(
            statement.text
        ):
            return True
        if statement.binds & statement.uses or first.statement.is_placeholder or not is_for_function:
            return False
        is_new_value = not statement.uses - self._language.built_in_names
        has_other_purpose = example is not None or self._writes_on or bool(first.statement.functions)
        return statement.reports or (is_new_value and has_other_purpose)

    def _set_up(self) -> dict[Placed, bool]:
        """The statements that may affect what is kept so far, and for each whether it plainly does."""
        needed, language = self._needed, self._language
        candidates = [each for each in self._candidates() if not each.statement.binds & needed]
        if not candidates:
            return {}
        loose = [each for each in self._usable if each not in self._kept]
        imported = {
            name for each in self._usable if each.statement.is_import for name in each.statement.binds
        }
        functions = {name for each in self._definitions for name in each.statement.binds}
        own = needed - imported - language.built_in_names
        data = own - functions
        settings = imported | language.built_in_names | language.reflective_names

        def writers(names: set[str], among: Sequence[Placed]) -> Callable[[Statement], bool]:
            def writes(statement: Statement) -> bool:
                return bool(statement.changes & names or statement.passes & data)

            direct = {name for each in among if writes(each.statement) for name in each.statement.binds}
            indirect = _reach(direct & functions, among) - {self._name}
            return lambda statement: writes(statement) or bool(statement.uses & indirect)

        # A helper may fill a cache, but to print its result is still an example.
        sets_up, alters = writers(own, loose), writers(own, self._usable)
        configures = writers(settings, loose)
        near_data = _reach(data | language.reflective_names, loose)
        reporters = {
            name for each in self._definitions if each.statement.reports for name in each.statement.binds
        }
        reporters = _reach(reporters - needed, loose)
        for_examples = {name for each in self._examples for name in each.statement.uses} - needed - settings

        found = {}
        for each in candidates:
            statement, is_before = each.statement, self._is_before(each)
            if not statement.acts:
                is_kept = is_proven = False
            elif statement.reports or statement.uses & reporters:
                is_proven = sets_up(statement)
                is_kept = is_proven or (is_before and configures(statement))
            elif statement.uses & self._near_function:
                is_kept = is_proven = sets_up(statement)
            else:
                is_proven = alters(statement)
                is_setting = configures(statement) or not (statement.binds or statement.runs & functions)
                may_matter = is_before or is_setting or bool(statement.uses & near_data)
                is_kept = is_proven or (
                    may_matter and not (statement.binds | statement.changes) & for_examples
                )
            # Code that looks names up as it runs may use any definition that stands with it.
            is_reachable = not statement.acts or statement.functions
            if is_kept or (is_reachable and statement.binds and needed & language.reflective_names):
                found[each] = is_proven
        return found

    def _candidates(self) -> list[Placed]:
        """What may be set-up by its place. Another block's must be a source, or else stand alone."""
        homes = {each.stretch for each in self._kept}
        drafts = {each.stretch for each in self._definitions if self._name in each.statement.binds}
        functions = {name for each in self._definitions for name in each.statement.binds}

        def stands_alone(each: Placed) -> bool:
            is_unmixed = each.stretch not in drafts and each.stretch not in self._first_example
            return is_unmixed and (
                each.stretch < self._chosen.stretch or bool(each.statement.runs & functions)
            )

        return [
            each
            for each in self._usable
            if each not in self._kept
            and each.position <= self._first_example.get(each.stretch, each.position)
            and (each.stretch in homes or stands_alone(each))
        ]

    def _order(self, each: Placed) -> tuple[bool, bool, int]:
        """Definitions from a later block go first, since a default value or a decorator may need them."""
        statement, chosen = each.statement, self._chosen
        is_own = each.stretch == chosen.stretch and each.position >= chosen.position
        acts_later = each.stretch > chosen.stretch and statement.acts and not statement.functions
        is_first = statement.is_import or (statement.is_setup and not statement.uses)
        return not is_first, is_own or acts_later, each.position


def _is_example(placed: Placed, callers: set[str]) -> bool:
    statement = placed.statement
    return statement.is_example or (not statement.functions and bool(statement.runs & callers))


def _defines(placed: Placed, name: str) -> bool:
    statement = placed.statement
    return statement.is_import or any(function.name == name for function in statement.functions)


def _reach(
    names: Iterable[str],
    among: Sequence[Placed],
    links: Callable[[Statement], frozenset[str]] = lambda statement: statement.uses,
) -> set[str]:
    """These names, and those of every statement that leads to one of them, directly or not."""
    dependants: defaultdict[str, list[str]] = defaultdict(list)
    for each in among:
        for name in links(each.statement):
            dependants[name] += each.statement.binds
    reached = set(names)
    queue = list(reached)
    while queue:
        found = set(dependants.pop(queue.pop(), ())) - reached
        reached |= found
        queue += found
    return reached
