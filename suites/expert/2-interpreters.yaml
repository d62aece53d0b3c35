RunCarousel:
  Signature: run_carousel(trays, program)
  Input: with a non-empty list of integers and a string of one-character commands
  Output: >-
    the list of the trays' values after the program, from the current tray onwards in the direction then
    faced. The trays form a ring. The first is current, and the direction faced is towards the second. The
    next tray is the neighbour in the direction faced, or the current tray itself if it is alone. ">" makes
    the next tray current. "~" reverses the direction. "j" does ">" as many times as the current tray's value,
    or for a negative value moves that many trays the opposite way, without changing the direction. "s" splits
    the current value: the tray keeps half, rounded towards minus infinity, and the rest goes on a new tray
    that becomes the next one. "m" subtracts the next tray's value from the current one and removes the next
    tray, but does nothing if there is only one tray. "?" skips the following character of the program unless
    the current value is greater than the next tray's. Other characters do nothing
  Description: A machine on a ring that grows, shrinks and reverses.
  Checks:
    steps: {assert: "f.call([1, 2, 3], '>>>>')", eq: [2, 3, 1]}
    reversed: {assert: "f.call([1, 2, 3, 4], '~>')", eq: [4, 3, 2, 1]}
    jump_wraps: {assert: "f.call([6, 1, 2, 3], 'j')", eq: [2, 3, 6, 1]}
    negative_jump: {assert: "f.call([-5, 1, 2, 3], 'j')", eq: [3, -5, 1, 2]}
    split_negative: {assert: "f.call([-7, 9], 's')", eq: [-4, -3, 9]}
    split_reversed: {assert: "f.call([9, 1, 2], '~s')", eq: [4, 5, 2, 1]}
    merge: {assert: "f.call([3, 8, 1, 6], 'm')", eq: [-5, 1, 6]}
    merge_down_to_one: {assert: "f.call([9, 1, 2], '~mmm')", eq: [6]}
    greater_runs: {assert: "f.call([5, 4, 9], '?>')", eq: [4, 9, 5]}
    equal_skips: {assert: "f.call([4, 4, 1], '?m>')", eq: [4, 1, 4]}
    skipped_test: {assert: "f.call([1, 2, 3], '??>? >?')", eq: [3, 1, 2]}
    alone: {assert: "f.call([5], 'j~>?sx')", eq: [5]}
  Solution:
    python: |
      def run_carousel(trays, program):
          commands = iter(program)
          for command in commands:
              current, *others = trays
              if command in ">j":
                  steps = (current if command == "j" else 1) % len(trays)
                  trays = trays[steps:] + trays[:steps]
              elif command == "~":
                  trays = [current, *reversed(others)]
              elif command == "s":
                  half = current // 2
                  trays = [half, current - half, *others]
              elif command == "m" and others:
                  trays = [current - others[0], *others[1:]]
              elif command == "?" and current <= trays[1 % len(trays)]:
                  next(commands, None)
          return trays
    javascript: |
      function run_carousel(trays, program) {
        for (let index = 0; index < program.length; index++) {
          const command = program[index];
          const [current, ...others] = trays;
          if (">j".includes(command)) {
            const steps = (command === "j" ? current : 1) % trays.length;
            trays = [...trays.slice(steps), ...trays.slice(0, steps)];
          } else if (command === "~") {
            trays = [current, ...others.reverse()];
          } else if (command === "s") {
            const half = Math.floor(current / 2);
            trays = [half, current - half, ...others];
          } else if (command === "m" && others.length) {
            trays = [current - others[0], ...others.slice(1)];
          } else if (command === "?" && current <= trays[1 % trays.length]) {
            index++;
          }
        }
        return trays;
      }

RareFirstValue:
  Signature: rare_first_value(expression)
  Input: >-
    with a string of one or more non-negative integers with one of the operators "+", "-", "*" and "/"
    between each two, and no spaces or brackets
  Output: >-
    its integer value under these rules. The operator that occurs least often in the original string binds
    tightest, then the next rarest, and so on. Of operators that occur equally often, the one whose first
    occurrence is further right binds tighter. The occurrences of one operator are applied from left to
    right if the string has an odd number of them, and from right to left if it has an even number. "/"
    divides and rounds towards zero. If a division by zero happens, the result is the string "undivided"
  Description: Precedence and associativity that depend on the expression itself.
  Checks:
    lone_number: {assert: "f.call('120')", eq: 120}
    rarest_first: {assert: "f.call('2+3*4*5')", eq: 100}
    tie_goes_right: {assert: "f.call('2*3+4')", eq: 14}
    tie_by_first_occurrence: {assert: "f.call('2*3+4+5*6')", eq: 144}
    even_from_the_right: {assert: "f.call('10-4-3')", eq: 9}
    odd_from_the_left: {assert: "f.call('20-4-3-1')", eq: 12}
    count_is_of_whole_string: {assert: "f.call('9-4-2+1+1+1+8-5')", eq: 9}
    negative_dividend: {assert: "f.call('1-8/2/1')", eq: -3}
    negative_divisor: {assert: "f.call('7/1-3')", eq: -3}
    all_four: {assert: "f.call('100+50/2*7-4')", eq: 108}
    computed_zero: {assert: "f.call('1+8/2-2')", eq: undivided}
    zero_from_rounding: {assert: "f.call('8/1/2')", eq: undivided}
    zero_dividend: {assert: "f.call('0/5')", eq: 0}
  Solution:
    python: |
      import re

      def rare_first_value(expression):
          apply = {
              "+": lambda a, b: a + b,
              "-": lambda a, b: a - b,
              "*": lambda a, b: a * b,
              "/": lambda a, b: int(a / b),
          }
          values = [int(digits) for digits in re.findall(r"[0-9]+", expression)]
          signs = re.findall(r"[^0-9]", expression)
          for sign in sorted(signs, key=lambda sign: (expression.count(sign), -expression.index(sign))):
              places = [place for place, other in enumerate(signs) if other == sign]
              place = min(places) if expression.count(sign) % 2 else max(places)
              left, right = values.pop(place), values[place]
              if sign == "/" and right == 0:
                  return "undivided"
              values[place] = apply[signs.pop(place)](left, right)
          return values.pop()
    javascript: |
      function rare_first_value(expression) {
        const apply = {
          "+": (a, b) => a + b,
          "-": (a, b) => a - b,
          "*": (a, b) => a * b,
          "/": (a, b) => Math.trunc(a / b),
        };
        const values = expression.match(/[0-9]+/g).map(Number);
        const signs = expression.match(/[^0-9]/g) ?? [];
        const count = (sign) => [...expression].filter((other) => other === sign).length;
        const order = [...signs].sort((a, b) => count(a) - count(b) || expression.indexOf(b) - expression.indexOf(a));
        for (const sign of order) {
          const place = count(sign) % 2 ? signs.indexOf(sign) : signs.lastIndexOf(sign);
          const [left, right] = values.slice(place);
          if (sign === "/" && right === 0) return "undivided";
          values.splice(place, 2, apply[sign](left, right));
          signs.splice(place, 1);
        }
        return values.pop();
      }

FillWheels:
  Signature: fill_wheels(text, wheels)
  Input: >-
    with a string and a dictionary (plain object) from single capital letters to non-empty lists of strings
  Output: >-
    the text with its slots filled from left to right. A slot is "$" or "&" directly followed by a letter
    that is a key of wheels. Everything else is copied. A "$" slot draws that wheel's next string, starting
    with its first and going round again after its last. The wheel moves on at once, and then the slots in
    the drawn string are filled in the same way, on their own, to give the slot's filling. However, a "$"
    slot met while two draws from that same wheel are still being filled gives "#" and is not a draw. A "&"
    slot gives the filling of that wheel's most recently finished draw, or "?" if none has finished. A
    filling is never scanned again, and the wheels keep their positions throughout
  Description: Recursive substitution with rotating choices, recall and a depth limit.
  Checks:
    goes_round: {assert: "f.call('$A $A $A $A', {'A': ['x', 'y', 'z']})", eq: x y z x}
    recall: {assert: "f.call('&A $A &A&A $A &A', {'A': ['p', 'q']})", eq: "? p pp q q"}
    shared_positions: {assert: "f.call('$B $A $B', {'A': ['($B)'], 'B': ['1', '2', '3']})", eq: 1 (2) 3}
    recall_does_not_draw: {assert: "f.call('$A&A$B', {'A': ['<$B>'], 'B': ['1', '2']})", eq: <1><1>2}
    depth_limit: {assert: "f.call('$A $A', {'A': ['a$A', 'b$A', 'c']})", eq: "ab# c"}
    limit_is_per_wheel: {assert: "f.call('$A', {'A': ['a$B'], 'B': ['b$A']})", eq: "abab#"}
    outer_finishes_last: {assert: "f.call('$A &A', {'A': ['(&A$A&A)', 'k']})", eq: "(?kk) (?kk)"}
    limit_is_not_recalled: {assert: "f.call('$A', {'A': ['$A', '$A&A']})", eq: "#?"}
    empty_filling: {assert: "f.call('[$A&A]', {'A': ['']})", eq: "[]"}
    not_rescanned: {assert: "f.call('$AB', {'A': ['$'], 'B': ['b']})", eq: $B}
    not_slots: {assert: "f.call('$Z &Z $a $$A&', {'A': ['x']})", eq: "$Z &Z $a $x&"}
    empty: {assert: "f.call('', {})", eq: ""}
  Solution:
    python: |
      import re
      from itertools import cycle

      def fill_wheels(text, wheels):
          turning = {name: cycle(strings) for name, strings in wheels.items()}
          finished = {}

          def fill(source, unfinished):
              def slot(match):
                  sign, name = match.group()
                  if name not in wheels:
                      return match.group()
                  if sign == "&":
                      return finished.get(name, "?")
                  if unfinished.count(name) == 2:
                      return "#"
                  finished[name] = fill(next(turning[name]), [*unfinished, name])
                  return finished[name]

              return re.sub(r"[$&][A-Z]", slot, source)

          return fill(text, [])
    javascript: |
      function fill_wheels(text, wheels) {
        const draws = {};
        const finished = {};
        const fill = (source, unfinished) =>
          source.replace(/([$&])([A-Z])/g, (slot, sign, name) => {
            if (!(name in wheels)) return slot;
            if (sign === "&") return finished[name] ?? "?";
            if (unfinished.filter((other) => other === name).length === 2) return "#";
            const position = draws[name] ?? 0;
            draws[name] = position + 1;
            finished[name] = fill(wheels[name][position % wheels[name].length], [...unfinished, name]);
            return finished[name];
          });
        return fill(text, []);
      }

RunSlowPost:
  Signature: run_slow_post(lines)
  Input: with a list of well-formed program lines, whose words are parted by single spaces
  Output: >-
    the list of integers shown. Boxes have one lower-case letter as their name and start at 0. A term is a
    box's name or an integer, which may be negative. The lines run in order, one on each tick. "post B D T",
    with a box B, an integer D of at least 1 and a term T, evaluates T now and posts that value to arrive at
    B at the start of the tick D ticks later, before that tick's line runs. "show T" shows the value of T.
    "recall B" cancels the most recently posted value that is still on its way to B, if there is one.
    "rush B" makes all values on their way to B arrive at the start of the next tick. When exactly one value
    arrives at a box on a tick, it is added to the box. When several do, the box is instead set to the
    largest of them minus the smallest. Values still on their way after the last line are lost
  Description: A language whose assignments arrive late and can collide.
  Checks:
    arrives_on_time: {assert: "f.call(['post a 2 7', 'show a', 'show a', 'show a'])", eq: [0, 7, 7]}
    single_values_add: {assert: "f.call(['post a 1 7', 'post a 1 -10', 'show a', 'show -4'])", eq: [-3, -4]}
    evaluated_when_posted: {assert: "f.call(['post a 1 3', 'post b 2 a', 'post a 1 a', 'show b', 'show a'])", eq: [3, 6]}
    collision_sets: {assert: "f.call(['post a 1 50', 'post a 2 4', 'post a 1 9', 'show a'])", eq: [5]}
    three_collide: {assert: "f.call(['post a 3 2', 'post a 2 10', 'post a 1 -1', 'show a'])", eq: [11]}
    equal_values_collide: {assert: "f.call(['post a 2 4', 'post a 1 4', 'show a'])", eq: [0]}
    boxes_are_apart: {assert: "f.call(['post a 2 4', 'post b 1 9', 'show a', 'show b'])", eq: [4, 9]}
    recall_latest_posted:
      assert: "f.call(['post a 5 1', 'post a 3 20', 'post b 2 6', 'recall a', 'show b', 'show a'])"
      eq: [6, 1]
    recall_skips_arrived: {assert: "f.call(['post a 3 1', 'post a 1 20', 'recall a', 'show a'])", eq: [20]}
    nothing_to_recall: {assert: "f.call(['recall a', 'rush a', 'post a 1 2', 'show a'])", eq: [2]}
    rush_collides:
      assert: "f.call(['post a 12 8', 'post b 9 1', 'post a 3 2', 'rush a', 'show a', 'show a', 'show b'])"
      eq: [6, 6, 0]
    empty: {assert: "f.call([])", eq: []}
  Solution:
    python: |
      def run_slow_post(lines):
          boxes, post, shown = {}, {}, []

          def value(term):
              return boxes.get(term, 0) if term.isalpha() else int(term)

          for tick, line in enumerate(lines):
              for box, parcels in post.items():
                  arrived = [amount for due, amount in parcels if due == tick]
                  post[box] = [(due, amount) for due, amount in parcels if due != tick]
                  boxes[box] = max(arrived) - min(arrived) if len(arrived) > 1 else value(box) + sum(arrived)
              command, target, *rest = line.split()
              parcels = post.get(target, [])
              if command == "show":
                  shown.append(value(target))
              elif command == "post":
                  delay, term = rest
                  post[target] = [*parcels, (tick + int(delay), value(term))]
              elif command == "recall":
                  post[target] = parcels[:-1]
              else:
                  post[target] = [(tick + 1, amount) for _, amount in parcels]
          return shown
    javascript: |
      function run_slow_post(lines) {
        const boxes = {};
        const post = {};
        const shown = [];
        const value = (term) => (/[a-z]/.test(term) ? (boxes[term] ?? 0) : Number(term));
        lines.forEach((line, tick) => {
          for (const [box, parcels] of Object.entries(post)) {
            const arrived = parcels.filter(({ due }) => due === tick).map(({ amount }) => amount);
            post[box] = parcels.filter(({ due }) => due !== tick);
            if (arrived.length === 1) boxes[box] = value(box) + arrived[0];
            else if (arrived.length) boxes[box] = Math.max(...arrived) - Math.min(...arrived);
          }
          const [command, target, delay, term] = line.split(" ");
          const parcels = post[target] ?? [];
          if (command === "show") shown.push(value(target));
          else if (command === "post") post[target] = [...parcels, { due: tick + Number(delay), amount: value(term) }];
          else if (command === "recall") post[target] = parcels.slice(0, -1);
          else post[target] = parcels.map(({ amount }) => ({ due: tick + 1, amount }));
        });
        return shown;
      }

DriveOrchardCart:
  Signature: drive_orchard_cart(rows, fuel)
  Input: with a non-empty list of non-empty strings of equal length, which is a grid, and a non-negative integer
  Output: >-
    a string like "left 0,2 load 5". A cart starts on the first cell of the first row, which is always ".",
    facing east (along the row) with a load of 0. South is towards later rows. While it has fuel, it spends 1
    and tries the cell ahead. If that is outside the grid, the cart stays where it is and the drive ends as
    "left". If it is "#", the cart stays where it is and turns a quarter turn: clockwise if its load is even,
    anticlockwise if odd. Otherwise it moves there and the cell acts. "." does nothing. A digit is added to
    the load and then drops by 1, except that one that is already "0" becomes "#", even with the cart on it.
    "F" turns the whole load into extra fuel, leaving a load of 0, and becomes ".". "U" makes the cart face
    the opposite way. There are no other cells. If the cart has no fuel for its next try, the drive ends as
    "dry". The string gives the ending, the cart's row and column counted from 0, and its load
  Description: A walker on a grid that changes under it.
  Checks:
    no_fuel: {assert: "f.call(['.5'], 0)", eq: "dry 0,0 load 0"}
    dry_at_the_edge: {assert: "f.call(['.23'], 2)", eq: "dry 0,2 load 5"}
    leaves_east: {assert: "f.call(['.23'], 3)", eq: "left 0,2 load 5"}
    even_turns_clockwise: {assert: "f.call(['.2#', '.4.'], 9)", eq: "left 1,1 load 6"}
    odd_turns_anticlockwise: {assert: "f.call(['.3#', '.4.'], 9)", eq: "left 0,1 load 3"}
    turning_costs_fuel: {assert: "f.call(['.#', '1.', '7.'], 2)", eq: "dry 1,0 load 1"}
    digit_drops: {assert: "f.call(['.9U'], 9)", eq: "left 0,0 load 17"}
    zero_becomes_wall: {assert: "f.call(['.0U', '..6'], 9)", eq: "left 0,2 load 0"}
    one_becomes_zero: {assert: "f.call(['.1U'], 9)", eq: "left 0,0 load 1"}
    refuels_on_last_drop: {assert: "f.call(['.3F.....'], 2)", eq: "dry 0,5 load 0"}
    pump_works_once: {assert: "f.call(['.F4U'], 5)", eq: "dry 0,1 load 7"}
    turns_back_north: {assert: "f.call(['.#', '2.', 'U.'], 9)", eq: "left 0,0 load 3"}
    south_then_east: {assert: "f.call(['.#.', '1.8', '#..'], 9)", eq: "left 1,2 load 9"}
    south_then_west: {assert: "f.call(['..#', '52.', '.#.'], 9)", eq: "left 1,0 load 7"}
  Solution:
    python: |
      def drive_orchard_cart(rows, fuel):
          grid = {(y, x): cell for y, row in enumerate(rows) for x, cell in enumerate(row)}
          y, x, dy, dx, load = 0, 0, 0, 1, 0
          while fuel:
              fuel -= 1
              cell = grid.get((y + dy, x + dx))
              if cell is None:
                  return f"left {y},{x} load {load}"
              if cell == "#":
                  dy, dx = (-dx, dy) if load % 2 else (dx, -dy)
                  continue
              y, x = y + dy, x + dx
              if cell == "U":
                  dy, dx = -dy, -dx
              elif cell == "F":
                  fuel, load, grid[y, x] = fuel + load, 0, "."
              elif cell.isdigit():
                  load += int(cell)
                  grid[y, x] = "#" if cell == "0" else str(int(cell) - 1)
          return f"dry {y},{x} load {load}"
    javascript: |
      function drive_orchard_cart(rows, fuel) {
        const grid = rows.map((row) => [...row]);
        let [y, x, dy, dx, load] = [0, 0, 0, 1, 0];
        while (fuel--) {
          const cell = grid[y + dy]?.[x + dx];
          if (cell === undefined) return `left ${y},${x} load ${load}`;
          if (cell === "#") {
            [dy, dx] = load % 2 ? [-dx, dy] : [dx, -dy];
            continue;
          }
          [y, x] = [y + dy, x + dx];
          if (cell === "U") {
            [dy, dx] = [-dy, -dx];
          } else if (cell === "F") {
            [fuel, load, grid[y][x]] = [fuel + load, 0, "."];
          } else if (cell !== ".") {
            load += Number(cell);
            grid[y][x] = cell === "0" ? "#" : String(Number(cell) - 1);
          }
        }
        return `dry ${y},${x} load ${load}`;
      }
