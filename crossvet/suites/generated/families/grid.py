"""Walks on a grid of digits."""

from collections.abc import Sequence
from itertools import combinations

from crossvet.suites.generated.chain import Chain
from crossvet.suites.generated.dice import Dice
from crossvet.suites.generated.draft import Draft
from crossvet.suites.generated.rule import Rule
from crossvet.suites.generated.wording import function_name, numbered, taking, texts_of

_Grid = list[list[int]]

_GRIDS = ("board", "field", "grid", "matrix", "sheet", "table", "terrain")
_TOTALS = ("score", "tally", "total")
_SHAPES = ("rectangular and at least 4 by 4", "all of one length, with at least 4 rows and 4 columns")
_INDEX, _STRIDE = range(3), range(1, 4)
_SUM = ".reduce((a, b) => a + b)"


def _line(words: str, python: str, javascript: str, returns: str, **choices: range) -> Rule:
    return Rule(words, f"return {python}", f"return {javascript};", 1, returns, (), **choices)


# The first level has one straight walk.
_LINES = (
    _line(
        "the sum of the values in the row at index $n", "sum($grid[$n])", f"$grid[$n]{_SUM}", "int", n=_INDEX
    ),
    _line(
        "the largest value in the row at index $n",
        "max($grid[$n])",
        "Math.max(...$grid[$n])",
        "int",
        n=_INDEX,
    ),
    _line(
        "the list of the values in the column at index $n, from top to bottom",
        "[row[$n] for row in $grid]",
        "$grid.map((row) => row[$n])",
        "list[int]",
        n=_INDEX,
    ),
    _line(
        "the sum of the values in the column at index $n",
        "sum(row[$n] for row in $grid)",
        f"$grid.map((row) => row[$n]){_SUM}",
        "int",
        n=_INDEX,
    ),
    _line(
        "the value at row index $n and column index $m",
        "$grid[$n][$m]",
        "$grid[$n][$m]",
        "int",
        n=_INDEX,
        m=_INDEX,
    ),
    _line(
        "$n plus the sum of all its values|the sum of all its values, plus $n",
        "sum(map(sum, $grid)) + $n",
        "$grid.flat().reduce((a, b) => a + b, $n)",
        "int",
        n=range(2, 20),
    ),
    _line(
        "how many of its values are greater than $n",
        "sum(value > $n for row in $grid for value in row)",
        "$grid.flat().filter((value) => value > $n).length",
        "int",
        n=range(1, 8),
    ),
)


def _move(
    words: str, python: str, javascript: str, since: int = 2, near: Sequence[str] = (), **choices: range
) -> Rule:
    landing = "$total += $grid[row][col]"
    slips = [landing, *(f"{each}\n{landing}" for each in near)]
    return Rule(words, f"{python}\n{landing}", f"{javascript}\n{landing};", since, "", slips, **choices)


def _along(way: str, back: str, place: str, size: str) -> list[Rule]:
    """The moves along one axis. `place` and `size` are its variables."""
    on, off = f"{place} = ({place} + $n) % {size}", f"{place} = ({place} - $n) % {size}"
    on_to_edge, off_to_edge = f"{place} = min({place} + $n, {size} - 1)", f"{place} = max({place} - $n, 0)"
    return [
        _move(
            f"go {way} by $n, wrapping around at the edge",
            on,
            f"{place} = ($n + {place}) % {size};",
            near=[on_to_edge, off],
            n=_STRIDE,
        ),
        _move(
            f"go {back} by $n, wrapping around at the edge",
            off,
            f"{place} = ({place} - $n + {size}) % {size};",
            near=[off_to_edge, on],
            n=_STRIDE,
        ),
        _move(
            f"go {way} by $n, but stop at the edge",
            on_to_edge,
            f"{place} = Math.min({size} - 1, {place} + $n);",
            near=[on],
            n=_STRIDE,
        ),
        _move(
            f"go {back} by $n, but stop at the edge",
            off_to_edge,
            f"{place} = Math.max(0, {place} - $n);",
            near=[off],
            n=_STRIDE,
        ),
        _move(
            f"go {way} by the value of the cell that you are on, wrapping around at the edge",
            f"{place} = ({place} + $grid[row][col]) % {size}",
            f"{place} = ($grid[row][col] + {place}) % {size};",
            3,
        ),
    ]


_SIDES = ["(row - 1, col)", "(row, col + 1)", "(row + 1, col)", "(row, col - 1)"]
_BUT_ONE_SIDE = list(combinations(_SIDES, 3))


def _climb(sides: Sequence[str]) -> str:
    return (
        f"near = [{', '.join(sides)}]\n"
        "near = [(r, c) for r, c in near if r in range(height) and c in range(width)]\n"
        "row, col = max(near, key=lambda cell: $grid[cell[0]][cell[1]])"
    )


def _flood(sides: Sequence[str]) -> str:
    return (
        "found = [(row, col)]\n"
        "for r, c in found:\n"
        f"    for y, x in {', '.join(sides).replace('row', 'r').replace('col', 'c')}:\n"
        "        if y in range(height) and x in range(width) and $grid[y][x] > $n and (y, x) not in found:\n"
        "            found.append((y, x))\n"
        "col = (col + len(found)) % width"
    )


_MOVES = (
    *_along("right", "left", "col", "width"),
    *_along("down", "up", "row", "height"),
    _move(
        "go to the largest value in your row, the leftmost if several tie",
        "col = $grid[row].index(max($grid[row]))",
        "col = $grid[row].indexOf(Math.max(...$grid[row]));",
    ).unlike("col = width - 1 - $grid[row][::-1].index(max($grid[row]))\n$total += $grid[row][col]"),
    _move(
        "go to the smallest value in your column, the topmost if several tie",
        "row = min(range(height), key=lambda r: $grid[r][col])",
        "row = $grid.findIndex((line) => $grid.every((other) => other[col] >= line[col]));",
        3,
    ).unlike("row = min(range(height)[::-1], key=lambda r: $grid[r][col])\n$total += $grid[row][col]"),
    _move(
        "go right by 1 if the value of your cell is even, and otherwise down by 1, wrapping around at the "
        "edge either way",
        "if $grid[row][col] % 2 == 0:\n    col = (col + 1) % width\nelse:\n    row = (row + 1) % height",
        "if ($grid[row][col] % 2) row = (row + 1) % height;\nelse col = (col + 1) % width;",
        3,
        ["col = (col + 1) % width", "row = (row + 1) % height"],
    ),
    _move(
        "keep going right for as long as the next cell exists and holds more than $n",
        "while col + 1 < width and $grid[row][col + 1] > $n:\n    col += 1",
        "while ($grid[row][col + 1] > $n) col++;",
        4,
        n=range(1, 5),
    ),
    _move(
        "of the cells above, to the right, below and to the left of you, go to the one with the largest "
        "value, the first in that order if several tie. Do not wrap around",
        _climb(_SIDES),
        "[row, col] = [[row - 1, col], [row, col + 1], [row + 1, col], [row, col - 1]]\n"
        "  .filter(([r, c]) => $grid[r]?.[c] !== undefined)\n"
        "  .reduce((best, cell) => ($grid[cell[0]][cell[1]] > $grid[best[0]][best[1]] ? cell : best));",
        5,
        [_climb(sides) for sides in (*_BUT_ONE_SIDE, _SIDES[::-1])],
    ),
    _move(
        "count your own cell and all the cells that you can reach by going up, down, left or right onto "
        "values greater than $n without crossing an edge. Go right by that count, wrapping around at "
        "the edge",
        _flood(_SIDES),
        "{\n"
        "  const found = new Set([row * width + col]);\n"
        "  for (const cell of found) {\n"
        "    const [r, c] = [Math.floor(cell / width), cell % width];\n"
        "    for (const [y, x] of [[r, c + 1], [r, c - 1], [r + 1, c], [r - 1, c]])\n"
        "      if ($grid[y]?.[x] > $n) found.add(y * width + x);\n"
        "  }\n"
        "  col = (found.size + col) % width;\n"
        "}",
        6,
        [_flood(sides) for sides in _BUT_ONE_SIDE],
        n=range(3, 6),
    ),
)
_END = Rule(
    "your $total after a walk|the $total that you collect on a walk",
    "return $total",
    "return $total;",
    returns="int",
)


def draw(dice: Dice, level: int) -> Draft:
    name = dice.pick(_GRIDS)
    shapes = (4, 4), (4, 5), (5, 4), (6, 4), (4, 6), (5, 5), (6, 5)
    grids = [[dice.picks(range(10), width) for _ in range(height)] for height, width in shapes]
    what = f"a {name} of integers from 0 to 9 as a list of rows, {dice.pick(_SHAPES)}"
    return _walk(dice, level, name, what, grids) if level > 1 else _one_line(dice, name, what, grids)


def _one_line(dice: Dice, name: str, what: str, grids: list[_Grid]) -> Draft:
    chain = Chain(dice, "grid", grids).grow(_LINES, 1)
    (output,), python, javascript = texts_of(chain.steps, {"grid": name})
    return Draft(
        function_name(dice, name, ("inspect", "read", "scan", "survey")),
        {name: "list[list[int]]"},
        chain.steps[0].rule.returns,
        taking(dice, what),
        f"{output}, counting from 0" if "index" in output else output,
        python,
        javascript,
        [[grid] for grid in grids],
        chain.states,
    )


def _walk(dice: Dice, level: int, name: str, what: str, grids: list[_Grid]) -> Draft:
    total = dice.pick(_TOTALS)
    given = [(grid, dice.pick(range(len(grid))), dice.pick(range(len(grid[0])))) for grid in grids]
    starts = [(grid, row, col, len(grid), len(grid[0]), 0) for grid, row, col in given]
    chain = Chain(dice, "grid, row, col, height, width, total", starts)
    chain.grow(_MOVES, level, level).grow([_END], level)
    (*moves, result), python, javascript = texts_of(chain.steps, {"grid": name, "total": total})
    opening = (
        f"{result}. The {total} starts at 0, and row 0 is at the top. Make these moves in order. After each "
        f"one, add the value of the cell that you are on to the {total}, even if you stayed in place"
    )
    return Draft(
        function_name(dice, name, ("cross", "explore", "roam", "tour", "walk")),
        {name: "list[list[int]]", "row": "int", "col": "int"},
        "int",
        taking(dice, f"{what}, and the row and column where you start, counted from 0"),
        numbered(opening, moves),
        [f"height, width = len({name}), len({name}[row])\n{total} = 0", *python],
        [f"const [height, width] = [{name}.length, {name}[row].length];\nlet {total} = 0;", *javascript],
        given,
        chain.states,
    )
