ExpandBerths:
  Signature: expand_berths(booking)
  Input: with a string of items parted by commas, such as "A3-5,9,!4". The empty string has no items
  Output: >-
    the list of berths booked, each a deck letter and a number without leading zeros, like "A3". An item
    is, in this order and with nothing else in it: an optional "!", an optional deck letter from A to Z,
    one or more digits, and optionally "-" and one or more digits. It names one berth, or every berth from
    the first number to the second inclusive, counting up or down. An item with no deck letter has the deck
    of the item before it. Items apply from left to right. One with "!" removes those of its berths that
    are in the list, and any other appends those that are not. If an item is malformed, or the first item
    has no deck letter, the whole result is ["bad item N"], where N is the position of the first such item,
    counted from 1
  Description: Ranges in both directions, with an inherited prefix and removals.
  Checks:
    inherited_deck: {assert: "f.call('A3-5,9,!4')", eq: [A3, A5, A9]}
    counts_down: {assert: "f.call('C11-9')", eq: [C11, C10, C9]}
    repeat_keeps_its_place: {assert: "f.call('B2,1-3')", eq: [B2, B1, B3]}
    rebooked_goes_last: {assert: "f.call('B1-3,!2-1,1')", eq: [B3, B1]}
    removal_sets_the_deck: {assert: "f.call('A1,!Z1,2')", eq: [A1, Z2]}
    leading_zeros: {assert: "f.call('D007-7,00')", eq: [D7, D0]}
    no_first_deck: {assert: "f.call('4,A5')", eq: [bad item 1]}
    trailing_comma: {assert: "f.call('A1,2,')", eq: [bad item 3]}
    first_fault_wins: {assert: "f.call('A1,A2-A4,b1')", eq: [bad item 2]}
    stray_space: {assert: "f.call('A1, 2')", eq: [bad item 2]}
    empty: {assert: "f.call('')", eq: []}
  Solution:
    python: |
      import re

      def expand_berths(booking):
          berths, deck = [], ""
          for position, item in enumerate(booking.split(",") if booking else [], 1):
              match = re.fullmatch(r"(!?)([A-Z]?)([0-9]+)(?:-([0-9]+))?", item)
              if not match or not (match[2] or deck):
                  return [f"bad item {position}"]
              remove, letter, start, end = match.groups()
              deck = letter or deck
              first, last = int(start), int(end or start)
              low, high = sorted([first, last])
              named = [f"{deck}{number}" for number in range(low, high + 1)]
              if first != low:
                  named.reverse()
              if remove:
                  berths = [berth for berth in berths if berth not in named]
              else:
                  berths += [berth for berth in named if berth not in berths]
          return berths
    javascript: |
      function expand_berths(booking) {
        const berths = new Set();
        let deck = "";
        for (const [index, item] of (booking ? booking.split(",") : []).entries()) {
          const match = /^(!?)([A-Z]?)([0-9]+)(?:-([0-9]+))?$/.exec(item);
          if (!match || !(match[2] || deck)) return [`bad item ${index + 1}`];
          const [, remove, letter, start, end = start] = match;
          deck = letter || deck;
          const span = Number(end) - Number(start);
          for (let step = 0; step <= Math.abs(span); step++) {
            const berth = deck + (Number(start) + step * Math.sign(span));
            if (remove) berths.delete(berth);
            else berths.add(berth);
          }
        }
        return [...berths];
      }

ReadDroverTally:
  Signature: read_drover_tally(text)
  Input: with a string
  Output: >-
    the integer that it stands for. The marks are "i", worth 1, "n", worth 4, and "w", worth 15. A run is
    one mark repeated one or more times, taken as far as it goes, and may be followed directly by any number
    of "*". Its value is the mark's worth times its number of marks, tripled once for each "*". A "*" ends
    the run, so "i*i" is two runs. The string is zero or more groups in a row: each group is one or more
    runs and then a ".". In a group, a run's value is subtracted if the next run of that group has more
    marks than it has, and added otherwise. The result is the total over all groups, or the string
    "invalid" if the text does not have this form
  Description: A numeral system in which the length of the next run sets the sign.
  Checks:
    each_mark: {assert: "f.call('wni.')", eq: 20}
    longer_run_follows: {assert: "f.call('wii.')", eq: -13}
    shorter_run_follows: {assert: "f.call('iiw.')", eq: 17}
    only_the_next_run_counts: {assert: "f.call('nwiiinnww.')", eq: 30}
    groups_are_apart: {assert: "f.call('w.ii.n.')", eq: 21}
    stars_triple: {assert: "f.call('nn**.')", eq: 72}
    star_ends_a_run: {assert: "f.call('n*nn.')", eq: -4}
    stars_are_not_marks: {assert: "f.call('wi**.')", eq: 24}
    no_final_dot: {assert: "f.call('ii.n')", eq: invalid}
    empty_group: {assert: "f.call('i..')", eq: invalid}
    star_first: {assert: "f.call('i.*n.')", eq: invalid}
    unknown_mark: {assert: "f.call('iN.')", eq: invalid}
    empty: {assert: "f.call('')", eq: 0}
  Solution:
    python: |
      import re

      def read_drover_tally(text):
          if not re.fullmatch(r"([inw][inw*]*\.)*", text):
              return "invalid"
          worth = {"i": 1, "n": 4, "w": 15}
          total = 0
          for marks, stars, following in re.findall(r"(i+|n+|w+)(\**)(?=(i+|n+|w+|))", text):
              value = sum(worth[mark] for mark in marks) * 3 ** len(stars)
              total += -value if len(following) > len(marks) else value
          return total
    javascript: |
      function read_drover_tally(text) {
        if (!/^([inw][inw*]*\.)*$/.test(text)) return "invalid";
        const worth = { i: 1, n: 4, w: 15 };
        let total = 0;
        for (const [, marks, stars, following] of text.matchAll(/(i+|n+|w+)(\**)(?=(i+|n+|w+|))/g)) {
          const value = worth[marks[0]] * marks.length * 3 ** stars.length;
          total += following.length > marks.length ? -value : value;
        }
        return total;
      }

SplitCable:
  Signature: split_cable(line)
  Input: with a string
  Output: >-
    the list of its fields, read from left to right. A "^" is dropped and makes the next character plain
    text, wherever it stands. Otherwise "{" opens a guard and "}" closes one. Guards nest: the braces of an
    outermost guard are dropped and those of inner guards are kept. Inside a guard every other character is
    plain text. Outside guards, ";" ends a field and begins another, a space is dropped, "=" inserts the
    whole finished text of the previous field (nothing in the first field), and every other character is
    plain text. The empty string is one empty field. On the first fault met, the whole result is a list of
    one message: "stray brace at N" for a "}" that closes nothing, where N is its index from 0, or
    "loose caret" for a final "^" with no character to act on. If neither occurs but a guard is still open
    at the end, the message is "open guard"
  Description: Field splitting with escapes, nested guards and a ditto mark.
  Checks:
    spaces_dropped: {assert: "f.call(' send more;tea ')", eq: [sendmore, tea]}
    guarded: {assert: "f.call('a{ b;=}c;d')", eq: ["a b;=c", d]}
    inner_braces_kept: {assert: "f.call('{a{b{}};c};{d}')", eq: ["a{b{}};c", d]}
    escapes: {assert: "f.call('^;^ ^=^{^^;x')", eq: ["; ={^", x]}
    escape_in_guard: {assert: "f.call('{a^}b}')", eq: ["a}b"]}
    ditto_chain: {assert: "f.call('=a;=b=;=!')", eq: [a, aba, "aba!"]}
    ditto_is_not_reread: {assert: "f.call('{x; y};=')", eq: ["x; y", "x; y"]}
    empty_fields: {assert: "f.call('a;;=;')", eq: [a, "", "", ""]}
    stray_brace: {assert: "f.call('{a};^}}^')", eq: [stray brace at 6]}
    caret_before_guard: {assert: "f.call('a;{b^')", eq: [loose caret]}
    open_guard: {assert: "f.call('{{a}^^')", eq: [open guard]}
    empty: {assert: "f.call('')", eq: [""]}
  Solution:
    python: |
      def split_cable(line):
          fields, field, previous = [], "", ""
          depth, escaped = 0, False
          for index, character in enumerate(line):
              if escaped:
                  field += character
                  escaped = False
              elif character == "^":
                  escaped = True
              elif character == "{":
                  field += character if depth else ""
                  depth += 1
              elif character == "}":
                  if not depth:
                      return [f"stray brace at {index}"]
                  depth -= 1
                  field += character if depth else ""
              elif depth or character not in "; =":
                  field += character
              elif character == "=":
                  field += previous
              elif character == ";":
                  fields.append(field)
                  previous, field = field, ""
          if escaped:
              return ["loose caret"]
          return ["open guard"] if depth else [*fields, field]
    javascript: |
      function split_cable(line) {
        const fields = [];
        let field = "";
        let depth = 0;
        for (let index = 0; index < line.length; index++) {
          const character = line[index];
          if (character === "^") {
            if (++index === line.length) return ["loose caret"];
            field += line[index];
          } else if (character === "{") {
            if (depth++) field += character;
          } else if (character === "}") {
            if (!depth) return [`stray brace at ${index}`];
            if (--depth) field += character;
          } else if (depth || !"; =".includes(character)) {
            field += character;
          } else if (character === "=") {
            field += fields.at(-1) ?? "";
          } else if (character === ";") {
            fields.push(field);
            field = "";
          }
        }
        return depth ? ["open guard"] : [...fields, field];
      }

CaveSurveyEnds:
  Signature: cave_survey_ends(notes)
  Input: with a string of zero or more tokens parted by single spaces
  Output: >-
    the list of paths of a cave's dead ends, in the order in which they were dug. A surveyor starts at the
    entrance, which is not a chamber. A token of lower-case letters digs a new chamber of that name off the
    current place and moves into it. A chamber's label is its name, but the second chamber of one name dug
    directly off the same place is labelled like "hall2", the third "hall3", and so on. A token of one or more
    "<" moves one step towards the entrance for each "<", stopping at the entrance. A token of "@" and a name
    moves to the nearest chamber of that name (not label) on the way back to the entrance, not counting the
    current chamber, and does nothing if there is none. There are no other tokens. A dead end is a chamber
    with nothing dug off it. Its path is the labels of the chambers from the entrance to itself, joined by "/"
  Description: Building a tree from relative moves, with numbered namesakes.
  Checks:
    one_passage: {assert: "f.call('hall well')", eq: [hall/well]}
    steps_back: {assert: "f.call('z b c < d << a')", eq: [z/b/c, z/b/d, z/a]}
    stops_at_entrance: {assert: "f.call('< a b <<< c')", eq: [a/b, c]}
    namesakes: {assert: "f.call('a < b < a < a c')", eq: [a, b, a2, a3/c]}
    numbered_per_place: {assert: "f.call('a x << a x < x')", eq: [a/x, a2/x, a2/x2]}
    nearest_name: {assert: "f.call('a b a c d @a e')", eq: [a/b/a/c/d, a/b/a/e]}
    current_not_counted: {assert: "f.call('a b a @a c')", eq: [a/b/a, a/c]}
    name_not_label: {assert: "f.call('a < a b @a c')", eq: [a, a2/b, a2/c]}
    name_off_the_way: {assert: "f.call('a < ab c @a d')", eq: [a, ab/c/d]}
    moves_only: {assert: "f.call('@a <<')", eq: []}
    empty: {assert: "f.call('')", eq: []}
  Solution:
    python: |
      def cave_survey_ends(notes):
          way, dug, ends = [], [], []
          for token in notes.split():
              if token.startswith("<"):
                  way = way[: -len(token)]
              elif token.startswith("@"):
                  back = way[:-1]
                  while back and "@" + back[-1].rstrip("0123456789") != token:
                      back.pop()
                  way = back or way
              else:
                  here = "/".join(way)
                  dug.append((here, token))
                  count = dug.count((here, token))
                  way.append(f"{token}{count}" if count > 1 else token)
                  ends = [end for end in ends if end != here] + ["/".join(way)]
          return ends
    javascript: |
      function cave_survey_ends(notes) {
        const dug = new Map();
        const ends = new Set();
        let way = [];
        for (const token of notes.split(" ").filter(Boolean)) {
          if (token.startsWith("<")) {
            way = way.slice(0, -token.length);
          } else if (token.startsWith("@")) {
            const names = way.slice(0, -1).map((label) => "@" + label.replace(/[0-9]+/, ""));
            if (names.includes(token)) way = way.slice(0, names.lastIndexOf(token) + 1);
          } else {
            const key = [...way, token].join("/");
            const count = (dug.get(key) ?? 0) + 1;
            dug.set(key, count);
            ends.delete(way.join("/"));
            way.push(count > 1 ? token + count : token);
            ends.add(way.join("/"));
          }
        }
        return [...ends];
      }

ReadWatchLog:
  Signature: read_watch_log(entries)
  Input: with a list of strings
  Output: >-
    a list with one string for each entry. A 24-hour clock, read as four digits from 0000 to 2359, starts
    at 0000 on day 1. An entry of one to four digits moves the clock to the first minute strictly after the
    current one whose reading ends in those digits, which may be on the next day. An entry of "+" or "-" and
    one or more digits moves it forward or back by that many minutes, but never to before 0000 on day 1,
    where it stops. The entry's string is the new reading. If the move changed the day, the reading has "D",
    the new day's number and a space before it, like "D2 0015". An entry of any other form, or one whose
    digits end no reading, gives "?" and leaves the clock alone
  Description: Times abbreviated to their last digits, across midnight.
  Checks:
    shortened: {assert: "f.call(['0930', '45', '2', '115'])", eq: ["0930", "0945", "0952", "1115"]}
    strictly_after: {assert: "f.call(['0', '1', '11', '011'])", eq: ["0010", "0011", "0111", "1011"]}
    midnight: {assert: "f.call(['2359', '0', '2359'])", eq: ["2359", D2 0000, "2359"]}
    a_whole_day: {assert: "f.call(['0000', '0000'])", eq: [D2 0000, D3 0000]}
    three_digits_wrap: {assert: "f.call(['1500', '400'])", eq: ["1500", D2 0400]}
    relative: {assert: "f.call(['+75', '-016', '+0', '+14400'])", eq: ["0115", "0059", "0059", D11 0059]}
    back_a_day: {assert: "f.call(['+1440', '-1'])", eq: [D2 0000, D1 2359]}
    stops_at_start: {assert: "f.call(['+10', '-99', '+5'])", eq: ["0010", "0000", "0005"]}
    no_such_reading: {assert: "f.call(['0800', '60', '2400', '5'])", eq: ["0800", "?", "?", "0805"]}
    malformed: {assert: "f.call(['', '+', '00100', '+5m', ' 5', '7'])", eq: ["?", "?", "?", "?", "?", "0007"]}
    empty: {assert: "f.call([])", eq: []}
  Solution:
    python: |
      import re

      def read_watch_log(entries):
          day = 1440

          def reading(time):
              return "%02d%02d" % divmod(time % day, 60)

          now, log = 0, []
          for entry in entries:
              if re.fullmatch(r"[+-][0-9]+", entry):
                  then = max(0, now + int(entry))
              else:
                  ahead = range(now + 1, now + day + 1)
                  then = next((time for time in ahead if entry and reading(time).endswith(entry)), None)
              if then is None:
                  log.append("?")
                  continue
              prefix = "" if then // day == now // day else f"D{then // day + 1} "
              log.append(prefix + reading(then))
              now = then
          return log
    javascript: |
      function read_watch_log(entries) {
        const length = 1440;
        const day = (time) => Math.floor(time / length) + 1;
        const reading = (time) => String(Math.floor((time % length) / 60) * 100 + (time % 60)).padStart(4, "0");
        let now = 0;
        return entries.map((entry) => {
          const ahead = Array.from({ length }, (_, index) => now + index + 1);
          const then = /^[+-][0-9]+$/.test(entry)
            ? Math.max(0, now + Number(entry))
            : ahead.find((time) => entry && reading(time).endsWith(entry));
          if (then === undefined) return "?";
          const prefix = day(then) === day(now) ? "" : `D${day(then)} `;
          now = then;
          return prefix + reading(then);
        });
      }
