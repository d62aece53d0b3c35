"""Walks on a grid of digits."""

from crossvet.suites.generated.chain import Chain
from crossvet.suites.generated.dice import Dice
from crossvet.suites.generated.draft import Draft
from crossvet.suites.generated.rule import Rule
from crossvet.suites.generated.wording import function_name, numbered, taking, texts_of

_GRIDS = ("board", "field", "grid", "matrix", "sheet", "table", "terrain")
_TOTALS = ("haul", "reward", "score", "tally", "total")
_SHAPES = ("rectangular and at least 4 by 4", "with at least 4 rows and 4 columns")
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


def _move(words: str, python: str, javascript: str, since: int = 2, **choices: range) -> Rule:
    landing = "$total += $grid[row][col]"
    return Rule(words, f"{python}\n{landing}", f"{javascript}\n{landing};", since, "", [landing], **choices)


def _along(way: str, back: str, place: str, size: str) -> list[Rule]:
    """The moves along one axis. `place` and `size` are its variables."""
    return [
        _move(
            f"go {way} by $n, wrapping around at the edge",
            f"{place} = ({place} + $n) % {size}",
            f"{place} = ($n + {place}) % {size};",
            n=_STRIDE,
        ),
        _move(
            f"go {back} by $n, wrapping around at the edge",
            f"{place} = ({place} - $n) % {size}",
            f"{place} = ({place} - $n + {size}) % {size};",
            n=_STRIDE,
        ),
        _move(
            f"go {way} by $n, but stop at the edge",
            f"{place} = min({place} + $n, {size} - 1)",
            f"{place} = Math.min({size} - 1, {place} + $n);",
            n=range(2, 5),
        ),
        _move(
            f"go {back} by $n, but stop at the edge",
            f"{place} = max({place} - $n, 0)",
            f"{place} = Math.max(0, {place} - $n);",
            n=_STRIDE,
        ),
        _move(
            f"go {way} by the value of the cell that you are on, wrapping around at the edge",
            f"{place} = ({place} + $grid[row][col]) % {size}",
            f"{place} = ($grid[row][col] + {place}) % {size};",
            3,
        ),
    ]


_MOVES = (
    *_along("right", "left", "col", "width"),
    *_along("down", "up", "row", "height"),
    _move(
        "go to the largest value in your row, the leftmost if several tie",
        "col = $grid[row].index(max($grid[row]))",
        "col = $grid[row].indexOf(Math.max(...$grid[row]));",
    ),
    _move(
        "go to the smallest value in your column, the topmost if several tie",
        "row = min(range(height), key=lambda r: $grid[r][col])",
        "row = $grid.findIndex((line) => $grid.every((other) => other[col] >= line[col]));",
        3,
    ),
    _move(
        "go right by 1 if the cell that you are on is even, and otherwise down by 1, wrapping around at the edge",
        "if $grid[row][col] % 2 == 0:\n    col = (col + 1) % width\nelse:\n    row = (row + 1) % height",
        "if ($grid[row][col] % 2) row = (row + 1) % height;\nelse col = (col + 1) % width;",
        3,
    ),
    _move(
        "keep going right for as long as the next cell exists and holds more than $n",
        "while col + 1 < width and $grid[row][col + 1] > $n:\n    col += 1",
        "while ($grid[row][col + 1] > $n) col++;",
        4,
        n=range(1, 5),
    ),
    _move(
        "go to the neighbour with the largest value, without wrapping. In a tie prefer up, then right, then "
        "down, then left",
        "near = [(row - 1, col), (row, col + 1), (row + 1, col), (row, col - 1)]\n"
        "near = [(r, c) for r, c in near if r in range(height) and c in range(width)]\n"
        "row, col = max(near, key=lambda cell: $grid[cell[0]][cell[1]])",
        "[row, col] = [[row - 1, col], [row, col + 1], [row + 1, col], [row, col - 1]]\n"
        "  .filter(([r, c]) => $grid[r]?.[c] !== undefined)\n"
        "  .reduce((best, cell) => ($grid[cell[0]][cell[1]] > $grid[best[0]][best[1]] ? cell : best));",
        5,
    ),
    _move(
        "find the cells that you can reach by going up, down, left or right onto values greater than $n, "
        "without wrapping, and count your own cell among them. Go to the rightmost one in the lowest of their rows",
        "found = [(row, col)]\n"
        "for r, c in found:\n"
        "    for y, x in (r - 1, c), (r + 1, c), (r, c - 1), (r, c + 1):\n"
        "        if y in range(height) and x in range(width) and $grid[y][x] > $n and (y, x) not in found:\n"
        "            found.append((y, x))\n"
        "row, col = max(found)",
        "{\n"
        "  const found = new Set([row * width + col]);\n"
        "  for (const cell of found) {\n"
        "    const [r, c] = [Math.floor(cell / width), cell % width];\n"
        "    for (const [y, x] of [[r, c + 1], [r, c - 1], [r + 1, c], [r - 1, c]])\n"
        "      if ($grid[y]?.[x] > $n) found.add(y * width + x);\n"
        "  }\n"
        "  [row, col] = [Math.floor(Math.max(...found) / width), Math.max(...found) % width];\n"
        "}",
        6,
        n=range(3, 6),
    ),
)
_END = Rule(
    "the $total of a walk|the $total that a walk collects", "return $total", "return $total;", returns="int"
)


def draw(dice: Dice, level: int) -> Draft:
    name, total = dice.pick(_GRIDS), dice.pick(_TOTALS)
    shapes = (4, 4), (4, 5), (5, 4), (6, 4), (4, 6), (5, 5)
    grids = [[dice.picks(range(10), width) for _ in range(height)] for height, width in shapes]
    if level == 1:
        chain = Chain(dice, "grid", grids).grow(_LINES, level)
        (output,), python, javascript = texts_of(chain.steps, {"grid": name})
        output += ", counting from 0" if "index" in output else ""
    else:
        starts = [(grid, len(grid), len(grid[0]), 0, 0, 0) for grid in grids]
        chain = Chain(dice, "grid, height, width, row, col, total", starts)
        chain.grow(_MOVES, level, level).grow([_END], level)
        (*moves, result), python, javascript = texts_of(chain.steps, {"grid": name, "total": total})
        output = numbered(
            f"{result}. Start on the top left cell with a {total} of 0, and make these moves in order. After "
            f"each move, add the value of the cell that you are on to the {total}, even if you stayed in place",
            moves,
        )
        python.insert(0, f"height, width = len({name}), len({name}[0])\nrow = col = {total} = 0")
        javascript.insert(
            0,
            f"const [height, width] = [{name}.length, {name}[0].length];\nlet [row, col, {total}] = [0, 0, 0];",
        )
    return Draft(
        function_name(dice, name, ("explore", "inspect", "read", "scan", "survey", "walk")),
        {name: "list[list[int]]"},
        chain.steps[-1].rule.returns,
        taking(dice, f"a {name} of integers as a list of rows, {dice.pick(_SHAPES)}"),
        output,
        python,
        javascript,
        [[grid] for grid in grids],
        chain.states,
    )
