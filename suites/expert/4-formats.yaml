MarketSlip:
  Signature: market_slip(sales, width)
  Input: >-
    with a list of sales and an integer. A sale is a list [name, pence] of a non-empty lower-case word and an
    integer. The width exceeds the length of every written amount by at least 3
  Output: >-
    the list of lines of a slip. Sales of one name are summed, in order of the name's first appearance, and
    names whose sum is 0 are left out. Each other name gets a line, then comes a line of width "=" characters,
    then a line for the name "DUE" with the total. An amount is written in crowns of 60 pence: the whole
    crowns, "/" and the remaining pence as two digits, like "2/05". With no whole crowns, "-" stands for the
    crowns, and with no remaining pence, "--" stands for the pence. A negative amount is its absolute value
    written inside round brackets. A name's line is exactly width characters: the name, one or more dots, and
    the amount. A name too long for that is cut to the longest start that fits with "~" after it and one dot
  Description: Merged rows, an odd currency and names cut to fit.
  Checks:
    one_sale: {assert: "f.call([['figs', 125]], 12)", eq: [figs....2/05, "============", DUE.....2/05]}
    dashes: {assert: "f.call([['b', 59], ['a', 60]], 9)", eq: [b....-/59, a....1/--, "=========", DUE..1/59]}
    merged: {assert: "f.call([['b', 30], ['a', 1], ['b', 600]], 9)", eq: [b...10/30, a....-/01, "=========", DUE.10/31]}
    negative: {assert: "f.call([['jar', -61]], 11)", eq: [jar..(1/01), "===========", DUE..(1/01)]}
    cancelled: {assert: "f.call([['a', 5], ['b', -1], ['a', -5]], 10)", eq: [b...(-/01), "==========", DUE.(-/01)]}
    keeps_first_place: {assert: "f.call([['a', 5], ['a', -5], ['b', 2], ['a', 3]], 8)", eq: [a...-/03, b...-/02, "========", DUE.-/05]}
    just_fits_and_just_not: {assert: "f.call([['pears', 61], ['quince', 62]], 10)", eq: [pears.1/01, quin~.1/02, "==========", DUE...2/03]}
    total_is_cut_too: {assert: "f.call([['ox', 70]], 7)", eq: [ox.1/10, "=======", D~.1/10]}
    empty: {assert: "f.call([], 8)", eq: ["========", DUE.-/--]}
  Solution:
    python: |
      def market_slip(sales, width):
          def line(name, value):
              crowns, pence = divmod(abs(value), 60)
              amount = f"{crowns or '-'}/" + (f"{pence:02}" if pence else "--")
              if value < 0:
                  amount = f"({amount})"
              room = width - len(amount)
              if len(name) >= room:
                  name = name[: room - 2] + "~"
              return name.ljust(room, ".") + amount

          sums = {}
          for name, pence in sales:
              sums[name] = sums.get(name, 0) + pence
          lines = [line(name, value) for name, value in sums.items() if value]
          return [*lines, "=" * width, line("DUE", sum(sums.values()))]
    javascript: |
      function market_slip(sales, width) {
        const line = ([name, value]) => {
          const crowns = Math.floor(Math.abs(value) / 60);
          const pence = Math.abs(value) % 60;
          const plain = `${crowns || "-"}/${pence ? String(pence).padStart(2, "0") : "--"}`;
          const amount = value < 0 ? `(${plain})` : plain;
          const room = width - amount.length;
          return (name.length >= room ? name.slice(0, room - 2) + "~" : name).padEnd(room, ".") + amount;
        };
        const sums = new Map();
        for (const [name, pence] of sales) sums.set(name, (sums.get(name) ?? 0) + pence);
        const total = sales.reduce((sum, [, pence]) => sum + pence, 0);
        return [...[...sums].filter(([, value]) => value).map(line), "=".repeat(width), line(["DUE", total])];
      }

CarveTablet:
  Signature: carve_tablet(text, width)
  Input: with a string of zero or more lower-case words parted by single spaces, and an integer of at least 3
  Output: >-
    the list of lines of a tablet, filled one at a time. Words on a line are parted by one ":". A word that
    fits on the current line within width goes there. One that does not is split if possible: the longest
    start of it that has at least 2 letters, ends in a vowel (a, e, i, o or u) and fits with a "-" after it
    goes on the line with that "-". If there is no such start and the line is empty, the first width letters
    go there with no "-". In every case where the word did not fit, the line then ends, and what is left of
    the word, perhaps all of it, is treated as the next word. At the end, each line is padded to width with
    "_", on the right for the first, third and later odd lines, and on the left for the even lines. A text
    with no words has no lines
  Description: Line filling with vowel breaks and alternating alignment.
  Checks:
    exact_fit: {assert: "f.call('we sang', 7)", eq: ["we:sang"]}
    alternating: {assert: "f.call('old salt fir elm', 5)", eq: [old__, _salt, fir__, __elm]}
    longest_start: {assert: "f.call('a banana', 7)", eq: ["a:bana-", _____na]}
    hyphen_needs_room: {assert: "f.call('a banana', 6)", eq: ["a:ba-_", __nana]}
    ends_in_vowels: {assert: "f.call('queue', 4)", eq: [que-, __ue]}
    one_letter_is_too_short: {assert: "f.call('to ash', 5)", eq: [to___, __ash]}
    split_twice: {assert: "f.call('limonade', 4)", eq: [li-_, _mo-, nade]}
    hard_cut: {assert: "f.call('strengths go', 4)", eq: [stre, ngth, "s:go"]}
    moved_then_cut: {assert: "f.call('a rhythms', 4)", eq: [a___, rhyt, hms_]}
    full_line: {assert: "f.call('cat tomato', 3)", eq: [cat, to-, ma-, _to]}
    empty: {assert: "f.call('', 5)", eq: []}
  Solution:
    python: |
      import re

      def carve_tablet(text, width):
          lines, line = [], ""
          for word in text.split():
              lead = line + ":" if line else ""
              while len(lead + word) > width:
                  start = re.match(r".+[aeiou]", word[: max(0, width - len(lead) - 1)])
                  if start:
                      lines.append(lead + start.group() + "-")
                      word = word[start.end() :]
                  elif line:
                      lines.append(line)
                  else:
                      lines.append(word[:width])
                      word = word[width:]
                  line = lead = ""
              line = lead + word
          if line:
              lines.append(line)
          return [line.rjust(width, "_") if index % 2 else line.ljust(width, "_") for index, line in enumerate(lines)]
    javascript: |
      function carve_tablet(text, width) {
        const lines = [];
        let line = "";
        for (let word of text.split(" ")) {
          let lead = line ? line + ":" : "";
          while (lead.length + word.length > width) {
            const [start] = /^.+[aeiou]/.exec(word.substring(0, width - lead.length - 1)) ?? [];
            if (start) {
              lines.push(lead + start + "-");
              word = word.slice(start.length);
            } else if (line) {
              lines.push(line);
            } else {
              lines.push(word.slice(0, width));
              word = word.slice(width);
            }
            line = lead = "";
          }
          line = lead + word;
        }
        if (line) lines.push(line);
        return lines.map((row, index) => (index % 2 ? row.padStart(width, "_") : row.padEnd(width, "_")));
      }

StallHoursSign:
  Signature: stall_hours_sign(week)
  Input: >-
    with a list of seven lists, for the days Mo, Tu, We, Th, Fr, Sa and Su. Each holds the hours, integers
    from 0 to 23, during which a stall is open that day, in any order and perhaps repeated
  Output: >-
    the text of its sign. A day's hours are written as stretches in rising order, joined by "&". A stretch
    is its first hour, "-" and its last hour plus 1, so [9, 10] is "9-11". Consecutive hours belong to one
    stretch. A single closed hour between two open hours of the day does not end the stretch either, but a
    stretch gets one "*" at its end for each such hour in it. Days with the same written hours form a group,
    and days with no hours are left out. A group is its days, a space and its written hours. Its days are
    listed in week order and joined by ",", but a run of three or more consecutive days is written as the
    first, ".." and the last. Su and Mo are not consecutive. Groups are joined by "; ", those with more days
    first, and then by their earliest day. With no groups, the text is "shut"
  Description: Two levels of run compression, with grouping and ordering.
  Checks:
    every_day: {assert: "f.call([[9, 10] for day in 'MTWTFSS'])", eq: Mo..Su 9-11}
    unsorted_repeats: {assert: "f.call([[], [10, 9, 10, 8], [], [], [], [], []])", eq: Tu 8-11}
    bridged_hours: {assert: "f.call([[1, 3, 5, 6], [], [], [], [], [], []])", eq: Mo 1-7**}
    two_hour_gap: {assert: "f.call([[], [], [], [], [], [0, 3, 21, 23], []])", eq: Sa 0-1&3-4&21-24*}
    two_days_are_listed: {assert: "f.call([[7], [7], [], [7], [7], [7], []])", eq: "Mo,Tu,Th..Sa 7-8"}
    week_does_not_wrap: {assert: "f.call([[7], [], [], [], [], [7], [7]])", eq: "Mo,Sa,Su 7-8"}
    larger_group_first: {assert: "f.call([[1], [], [2], [], [2], [], []])", eq: "We,Fr 2-3; Mo 1-2"}
    tie_by_earliest_day: {assert: "f.call([[], [9], [2], [2], [9], [], []])", eq: "Tu,Fr 9-10; We,Th 2-3"}
    grouped_by_written_hours:
      assert: "f.call([[1, 3, 4], [1, 2, 4], [1, 2, 3, 4], [], [], [], []])"
      eq: "Mo,Tu 1-5*; We 1-5"
    shut: {assert: "f.call([[], [], [], [], [], [], []])", eq: shut}
  Solution:
    python: |
      def runs(numbers, reach):
          found = []
          for number in sorted(set(numbers)):
              if found and number - found[-1][-1] <= reach:
                  found[-1].append(number)
              else:
                  found.append([number])
          return found

      def stall_hours_sign(week):
          names = ["Mo", "Tu", "We", "Th", "Fr", "Sa", "Su"]

          def stretch(run):
              start, end = run[0], run[-1] + 1
              return f"{start}-{end}" + "*" * (end - start - len(run))

          def span(run):
              days = [names[day] for day in run]
              return f"{days[0]}..{days[-1]}" if len(days) >= 3 else ",".join(days)

          groups = {}
          for day, hours in enumerate(week):
              if hours:
                  groups.setdefault("&".join(map(stretch, runs(hours, 2))), []).append(day)
          order = sorted(groups, key=lambda text: -len(groups[text]))
          return "; ".join(",".join(map(span, runs(groups[text], 1))) + " " + text for text in order) or "shut"
    javascript: |
      function runs(numbers, reach) {
        const found = [];
        for (const number of [...new Set(numbers)].sort((a, b) => a - b)) {
          if (found.length && number - found.at(-1).at(-1) <= reach) found.at(-1).push(number);
          else found.push([number]);
        }
        return found;
      }

      function stall_hours_sign(week) {
        const names = ["Mo", "Tu", "We", "Th", "Fr", "Sa", "Su"];
        const stretch = (run) => {
          const end = run.at(-1) + 1;
          return `${run[0]}-${end}` + "*".repeat(end - run[0] - run.length);
        };
        const span = (run) => {
          const days = run.map((day) => names[day]);
          return days.length >= 3 ? `${days[0]}..${days.at(-1)}` : days.join(",");
        };
        const groups = new Map();
        week.forEach((hours, day) => {
          const text = runs(hours, 2).map(stretch).join("&");
          if (text) groups.set(text, [...(groups.get(text) ?? []), day]);
        });
        const order = [...groups].sort(([, a], [, b]) => b.length - a.length);
        return order.map(([text, days]) => `${runs(days, 1).map(span).join(",")} ${text}`).join("; ") || "shut";
      }

DrawTideChart:
  Signature: draw_tide_chart(levels, step)
  Input: with a list of integers and a positive integer
  Output: >-
    the list of lines of a chart, from top to bottom. Each level is one column. Its height is the level
    divided by step and rounded to the nearest integer, with exact halves rounded towards zero. There is one
    row for each integer from the greatest height down to the least, extended if needed to include row 0. In
    row 0, a column shows "+" if its level is exactly 0 and "-" otherwise. In another row, a column whose
    height is that row shows its tip: "^" if its level is greater than the previous column's level, "v" if
    less, and "o" if equal or if it is the first column. A column shows "|" in the rows strictly between 0 and
    its height, and a space elsewhere. A line is the row's number times step, padded with spaces on the left
    to the length of the longest such label, then ":" and the columns, with spaces at the end removed. With no
    levels there is still row 0
  Description: A signed column chart with rounding, tips and aligned labels.
  Checks:
    rise_and_fall: {assert: "f.call([1, 3, 2], 1)", eq: ["3: ^", "2: |v", "1:o||", "0:---"]}
    below_zero: {assert: "f.call([-2, -1, -1], 1)", eq: [" 0:---", "-1:|^o", "-2:o"]}
    both_sides: {assert: "f.call([10, 0, -5], 5)", eq: ["10:o", " 5:|", " 0:-+-", "-5:  v"]}
    halves_towards_zero: {assert: "f.call([6, -6, 2, -2], 4)", eq: [" 4:o", " 0:----", "-4: v"]}
    past_the_half: {assert: "f.call([2, 3, -3, -2], 5)", eq: [" 5: ^", " 0:----", "-5:  v"]}
    tips_follow_levels: {assert: "f.call([9, 11, 10, 10], 10)", eq: ["10:o^vo", " 0:----"]}
    widest_label_below: {assert: "f.call([50, -100], 50)", eq: ["  50:o", "   0:--", " -50: |", "-100: v"]}
    flat: {assert: "f.call([0, 1, 0], 3)", eq: ["0:+-+"]}
    empty: {assert: "f.call([], 2)", eq: ["0:"]}
  Solution:
    python: |
      def draw_tide_chart(levels, step):
          def height(level):
              whole, rest = divmod(abs(level), step)
              size = whole + (rest * 2 > step)
              return size if level == abs(level) else -size

          def cell(row, level, previous):
              if row == 0:
                  return "-" if level else "+"
              if row == height(level):
                  return "^" if level > previous else "v" if level < previous else "o"
              return "|" if row in range(*sorted([0, height(level)])) else " "

          heights = [0, *map(height, levels)]
          rows = range(max(heights), min(heights) - 1, -1)
          width = max(len(str(row * step)) for row in rows)
          columns = list(zip(levels, levels[:1] + levels))
          return [
              f"{row * step:>{width}}:{''.join(cell(row, *column) for column in columns)}".rstrip()
              for row in rows
          ]
    javascript: |
      function draw_tide_chart(levels, step) {
        const heights = levels.map((level) => Math.sign(level) * Math.ceil(Math.abs(level) / step - 0.5));
        const cell = (row, column) => {
          const level = levels[column];
          const previous = levels[column - 1] ?? level;
          if (row === 0) return level ? "-" : "+";
          if (row === heights[column]) return level > previous ? "^" : level < previous ? "v" : "o";
          return Math.sign(heights[column] - row) === Math.sign(row) ? "|" : " ";
        };
        const rows = [];
        for (let row = Math.max(0, ...heights); row >= Math.min(0, ...heights); row--) rows.push(row);
        const width = Math.max(...rows.map((row) => String(row * step).length));
        return rows.map((row) => {
          const cells = levels.map((_, column) => cell(row, column)).join("");
          return `${String(row * step).padStart(width)}:${cells}`.trimEnd();
        });
      }

RegattaBoard:
  Signature: regatta_board(crews)
  Input: >-
    with a list of crews. A crew is a list [name, tenths] of a distinct lower-case word and its time in
    tenths of a second, a positive integer, or -1 if it did not finish
  Output: >-
    the list of lines of a results board. Finishers come first, by time and then alphabetically. A finisher at
    most 2 tenths behind the first crew of the current pack joins that pack, and any other starts a new one. A
    pack's place is 1 plus the number of crews in earlier packs. Crews that did not finish come last,
    alphabetically. A line has three cells joined by single spaces. The first is the place followed by "=" in
    a pack of several crews or by "." in a pack of one, or "x" for a crew that did not finish. It is padded
    with spaces on the left to the longest first cell. The second is the name, padded with spaces on the right
    to the longest name. The third is its own time for a crew in the first pack, "+" and its gap to the
    fastest time of all for a crew in a later pack, and "out" for a crew that did not finish. A time or gap
    under a minute is written like "7.0" or "0.3", and any other like "1m07.0", with no unit above minutes
  Description: Near ties, gaps and aligned cells.
  Checks:
    clear_places: {assert: "f.call([['wren', 673], ['kingfisher', 670]])", eq: ["1. kingfisher 1m07.0", "2. wren       +0.3"]}
    near_tie: {assert: "f.call([['a', 72], ['b', 70], ['c', 200]])", eq: ["1= b 7.0", "1= a 7.2", "3. c +13.0"]}
    packs_do_not_chain: {assert: "f.call([['a', 10], ['b', 12], ['c', 14], ['d', 16]])", eq: ["1= a 1.0", "1= b 1.2", "3= c +0.4", "3= d +0.6"]}
    equal_times: {assert: "f.call([['z', 1], ['m', 1]])", eq: ["1= m 0.1", "1= z 0.1"]}
    minute_boundary: {assert: "f.call([['a', 599], ['b', 1199]])", eq: ["1. a 59.9", "2. b +1m00.0"]}
    over_an_hour: {assert: "f.call([['a', 36754]])", eq: ["1. a 61m15.4"]}
    did_not_finish: {assert: "f.call([['tern', -1], ['ox', 50], ['auk', -1]])", eq: ["1. ox   5.0", " x auk  out", " x tern out"]}
    nobody_finished: {assert: "f.call([['b', -1], ['a', -1]])", eq: [x a out, x b out]}
    two_digit_place:
      assert: "f.call([[name, 10] for name in 'abcdefghi'] + [['j', 20]])[8:]"
      eq: [" 1= i 1.0", "10. j +1.0"]
    empty: {assert: "f.call([])", eq: []}
  Solution:
    python: |
      def regatta_board(crews):
          def clock(tenths):
              minutes, rest = divmod(tenths, 600)
              return f"{minutes}m{rest / 10:04.1f}" if minutes else f"{rest / 10:.1f}"

          finishers = sorted((time, name) for name, time in crews if time != -1)
          rows = []
          while len(rows) < len(finishers):
              ahead = len(rows)
              fastest, lead = finishers[0][0], finishers[ahead][0]
              pack = [(time, name) for time, name in finishers[ahead:] if time - lead <= 2]
              place = str(ahead + 1) + ("=" if len(pack) > 1 else ".")
              rows += [(place, name, "+" + clock(time - fastest) if ahead else clock(time)) for time, name in pack]
          rows += [("x", name, "out") for name, time in sorted(crews) if time == -1]
          places = [len(place) for place, _, _ in rows]
          names = [len(name) for name, _ in crews]
          return [f"{place.rjust(max(places))} {name.ljust(max(names))} {result}" for place, name, result in rows]
    javascript: |
      function regatta_board(crews) {
        const clock = (tenths) => {
          const minutes = Math.floor(tenths / 600);
          const seconds = ((tenths % 600) / 10).toFixed(1);
          return minutes ? `${minutes}m${seconds.padStart(4, "0")}` : seconds;
        };
        const byName = [...crews].sort(([a], [b]) => a.localeCompare(b));
        const finishers = byName.filter(([, time]) => time !== -1).sort(([, a], [, b]) => a - b);
        const rows = [];
        while (rows.length < finishers.length) {
          const ahead = rows.length;
          const pack = finishers.slice(ahead).filter(([, time]) => time - finishers[ahead][1] <= 2);
          const place = `${ahead + 1}${pack.length > 1 ? "=" : "."}`;
          for (const [name, time] of pack) rows.push([place, name, ahead ? "+" + clock(time - finishers[0][1]) : clock(time)]);
        }
        for (const [name, time] of byName) if (time === -1) rows.push(["x", name, "out"]);
        const widest = (cell) => Math.max(...rows.map((row) => row[cell].length));
        return rows.map(([place, name, result]) => `${place.padStart(widest(0))} ${name.padEnd(widest(1))} ${result}`);
      }
