PlanKilnFirings:
  Signature: plan_kiln_firings(pots, room)
  Input: >-
    with a list of pots and a positive integer. A pot is a list [name, size, low, high] of a distinct string
    and three positive integers, and can be fired at any heat from low to high inclusive
  Output: >-
    the list of firings in order. Pots larger than room are never fired. While other pots wait, the leader
    is the waiting pot with the lowest high, then the largest size, then the earliest in the list. It goes in
    first. Every other waiting pot is then tried once, from the largest to the smallest, with equal sizes in
    list order. A pot goes in if the total size stays within room and some heat still suits all the pots in
    the kiln. The firing uses the heat that suits them all and is closest to the previous firing's heat, or
    the lowest that suits them all for the first firing. It is written as the heat, ":" and the names in the
    order they went in, joined by "+", like "900:jug+cup"
  Description: Greedy batching under a capacity and overlapping ranges.
  Checks:
    shared_heat: {assert: "f.call([['cup', 1, 900, 990], ['jug', 2, 800, 950]], 3)", eq: ["900:jug+cup"]}
    ranges_touch: {assert: "f.call([['a', 1, 1, 5], ['b', 1, 5, 9], ['c', 1, 6, 9]], 9)", eq: ["5:a+b", "6:c"]}
    larger_leads: {assert: "f.call([['a', 1, 2, 5], ['b', 2, 1, 5]], 3)", eq: ["2:b+a"]}
    list_order_ties: {assert: "f.call([['z', 1, 3, 5], ['y', 1, 2, 5], ['x', 1, 1, 5]], 2)", eq: ["3:z+y", "3:x"]}
    largest_tried_first:
      assert: "f.call([['a', 1, 1, 4], ['b', 2, 1, 5], ['c', 3, 1, 9], ['d', 1, 2, 8]], 5)"
      eq: ["2:a+c+d", "2:b"]
    equal_sizes_ignore_heat: {assert: "f.call([['a', 1, 1, 9], ['b', 1, 1, 7], ['c', 1, 1, 5]], 2)", eq: ["1:c+a", "1:b"]}
    keeps_previous_heat: {assert: "f.call([['a', 2, 7, 8], ['b', 2, 1, 20], ['c', 2, 10, 30]], 2)", eq: ["7:a", "7:b", "10:c"]}
    oversized: {assert: "f.call([['urn', 5, 1, 2], ['pan', 4, 3, 6]], 4)", eq: ["3:pan"]}
    empty: {assert: "f.call([], 3)", eq: []}
  Solution:
    python: |
      from collections import namedtuple

      Pot = namedtuple("Pot", "name size low high")

      def plan_kiln_firings(pots, room):
          waiting = sorted((Pot(*pot) for pot in pots), key=lambda pot: -pot.size)
          waiting = [pot for pot in waiting if pot.size <= room]
          firings, heat = [], 0
          while waiting:
              leader = min(waiting, key=lambda pot: pot.high)
              kiln = [leader]
              for pot in waiting:
                  fits = sum(other.size for other in kiln) + pot.size <= room
                  if pot != leader and fits and pot.low <= leader.high:
                      kiln.append(pot)
              waiting = [pot for pot in waiting if pot not in kiln]
              heat = max(heat, *(pot.low for pot in kiln))
              firings.append(f"{heat}:" + "+".join(pot.name for pot in kiln))
          return firings
    javascript: |
      function plan_kiln_firings(pots, room) {
        let waiting = pots
          .map(([name, size, low, high]) => ({ name, size, low, high }))
          .filter((pot) => pot.size <= room)
          .sort((a, b) => b.size - a.size);
        const firings = [];
        let heat = 0;
        while (waiting.length) {
          const leader = waiting.reduce((best, pot) => (pot.high < best.high ? pot : best));
          const kiln = [leader];
          for (const pot of waiting) {
            const fits = kiln.reduce((sum, other) => sum + other.size, pot.size) <= room;
            if (pot !== leader && fits && pot.low <= leader.high) kiln.push(pot);
          }
          waiting = waiting.filter((pot) => !kiln.includes(pot));
          heat = Math.max(heat, ...kiln.map((pot) => pot.low));
          firings.push(`${heat}:${kiln.map((pot) => pot.name).join("+")}`);
        }
        return firings;
      }

TunnelEntryTimes:
  Signature: tunnel_entry_times(boats, streak)
  Input: >-
    with a list of boats in any order and a positive integer. A boat is a list [arrival, side, minutes] of a
    non-negative integer, "N" or "S", and a positive integer
  Output: >-
    a list of the time at which each boat enters a tunnel, in the order given. The tunnel holds one boat, for
    that boat's minutes, and is free from time 0. Whenever it is free and some boat is waiting (has arrived,
    at that time or before, and has not been chosen), a boat is chosen at once. The favoured side is "N" at
    first, and later that of the previous boat, unless the last streak boats to enter (there must be that
    many) all came from that side, in which case it is the other side. The boat comes from the favoured side
    if any waits there, and otherwise from the other. Within the side, the one with the fewest minutes is
    chosen, then the earliest in the list. It enters at once, unless its side differs from the previous
    boat's: then it enters no sooner than 3 minutes after that boat came out, and no other is chosen meanwhile
  Description: A single lane with streak limits and a changeover delay.
  Checks:
    north_first: {assert: "f.call([[0, 'S', 1], [0, 'N', 5]], 2)", eq: [8, 0]}
    south_needs_no_delay: {assert: "f.call([[0, 'S', 2], [1, 'N', 1], [2, 'S', 4]], 2)", eq: [0, 9, 2]}
    shortest_then_listed: {assert: "f.call([[0, 'N', 5], [3, 'N', 2], [1, 'N', 2], [4, 'N', 1]], 9)", eq: [0, 6, 8, 5]}
    streak_ends: {assert: "f.call([[0, 'N', 1], [0, 'N', 1], [0, 'N', 1], [0, 'S', 1]], 2)", eq: [0, 1, 9, 5]}
    alternates: {assert: "f.call([[0, 'S', 1], [0, 'S', 1], [0, 'N', 1], [0, 'N', 1]], 1)", eq: [4, 12, 0, 8]}
    streak_overrun: {assert: "f.call([[0, 'N', 2], [0, 'N', 2], [0, 'N', 2], [0, 'N', 2], [5, 'S', 1]], 2)", eq: [0, 2, 4, 13, 9]}
    streak_restarts: {assert: "f.call([[0, 'N', 1], [0, 'S', 1], [0, 'S', 1], [0, 'S', 1], [2, 'N', 1]], 2)", eq: [0, 4, 5, 13, 9]}
    delay_passes_while_idle: {assert: "f.call([[20, 'N', 1], [4, 'N', 2], [7, 'S', 1]], 3)", eq: [20, 4, 9]}
    choice_is_final: {assert: "f.call([[0, 'N', 2], [1, 'S', 9], [3, 'S', 1], [3, 'N', 1]], 5)", eq: [0, 5, 14, 18]}
    empty: {assert: "f.call([], 1)", eq: []}
  Solution:
    python: |
      def tunnel_entry_times(boats, streak):
          left = {index: boat for index, boat in enumerate(boats)}
          entries, sides, free = [None] * len(boats), "", 0
          while left:
              now = max(free, min(arrival for arrival, _, _ in left.values()))
              previous = sides[-1:]
              south = sides.endswith("N" * streak) or (previous == "S" and not sides.endswith("S" * streak))
              favoured = "S" if south else "N"
              _, minutes, chosen, side = min(
                  (side != favoured, minutes, index, side)
                  for index, (arrival, side, minutes) in left.items()
                  if arrival <= now
              )
              entries[chosen] = max(now, free + 3) if previous and previous != side else now
              free = entries[chosen] + minutes
              sides += side
              del left[chosen]
          return entries
    javascript: |
      function tunnel_entry_times(boats, streak) {
        let left = boats.map(([arrival, side, minutes], index) => ({ arrival, side, minutes, index }));
        left.sort((a, b) => a.minutes - b.minutes);
        const entries = [];
        let sides = "";
        let free = 0;
        while (left.length) {
          const now = Math.max(free, Math.min(...left.map((boat) => boat.arrival)));
          const previous = sides.at(-1);
          const south = sides.endsWith("N".repeat(streak)) || (previous === "S" && !sides.endsWith("S".repeat(streak)));
          const waiting = left.filter((boat) => boat.arrival <= now);
          const chosen = waiting.find((boat) => boat.side === (south ? "S" : "N")) ?? waiting[0];
          entries[chosen.index] = previous && previous !== chosen.side ? Math.max(now, free + 3) : now;
          free = entries[chosen.index] + chosen.minutes;
          sides += chosen.side;
          left = left.filter((boat) => boat !== chosen);
        }
        return entries;
      }

LighthouseRota:
  Signature: lighthouse_rota(keepers, nights)
  Input: >-
    with a list of keepers and a list of positive integers, the hours of each night's watch. A keeper is a
    list [name, away] of a distinct lower-case name and the list of nights, counted from 0, that they miss
  Output: >-
    a list with one string for each night, decided in order. A keeper who is not away is present. A keeper who
    takes a watch is tired for the next night, or for the next two nights if it lasted 8 hours or more. The
    watch goes to a present keeper who is not tired, or failing that to a present keeper who is. Among those
    it goes to the one with the least credit, then the one whose last watch was longest ago (having had none
    counts as longest), then the earliest in the list. Credit starts at 0 and grows by the watch's hours, or
    by twice that for a tired keeper. The string is the keeper's name, with "!" after it if they were tired.
    If nobody is present it is "-", and that night's hours, with any that it inherited, are added to the next
    night's watch for all purposes
  Description: A fair rota with rest periods, penalties and carried-over work.
  Checks:
    list_order: {assert: "f.call([['zed', []], ['amy', []]], [1, 1, 1])", eq: [zed, amy, zed]}
    least_credit: {assert: "f.call([['a', []], ['b', []], ['c', []]], [5, 2, 1, 1, 1])", eq: [a, b, c, b, c]}
    seven_hours: {assert: "f.call([['a', []], ['b', []]], [7, 1, 1])", eq: [a, b, a]}
    eight_hours: {assert: "f.call([['a', []], ['b', []]], [8, 1, 1, 1])", eq: [a, b, "b!", a]}
    longest_ago: {assert: "f.call([['a', [0]], ['b', []], ['c', []]], [2, 2, 5, 1])", eq: [b, a, c, b]}
    tired_counts_double:
      assert: "f.call([['a', []], ['b', [0, 1]], ['c', [0, 1, 2]]], [1, 2, 4, 7, 1])"
      eq: [a, "a!", b, c, b]
    no_more_than_double:
      assert: "f.call([['a', []], ['b', [0, 1]], ['c', [0, 1, 2]]], [1, 2, 5, 7, 1])"
      eq: [a, "a!", b, c, a]
    carried_to_eight: {assert: "f.call([['a', [0, 1, 3]], ['b', [0, 1, 2, 4]]], [3, 3, 2, 1, 1])", eq: ["-", "-", a, b, "a!"]}
    carry_is_spent: {assert: "f.call([['a', [0, 3]]], [6, 1, 7, 1, 1])", eq: ["-", a, "a!", "-", a]}
    first_night_not_carried: {assert: "f.call([['a', [1]]], [7, 1, 1])", eq: [a, "-", a]}
    no_keepers: {assert: "f.call([], [4, 4])", eq: ["-", "-"]}
    no_nights: {assert: "f.call([['a', []]], [])", eq: []}
  Solution:
    python: |
      def lighthouse_rota(keepers, nights):
          queue = [{"name": name, "away": away, "credit": 0, "tired": set()} for name, away in keepers]
          rota, hours = [], 0
          for night, length in enumerate(nights):
              hours += length
              present = [keeper for keeper in queue if night not in keeper["away"]]
              if not present:
                  rota.append("-")
                  continue
              chosen = min(present, key=lambda keeper: (night in keeper["tired"], keeper["credit"]))
              tired = night in chosen["tired"]
              rota.append(chosen["name"] + ("!" if tired else ""))
              chosen["credit"] += hours * 2 if tired else hours
              chosen["tired"].add(night + 1)
              if hours >= 8:
                  chosen["tired"].add(night + 2)
              queue.remove(chosen)
              queue.append(chosen)
              hours = 0
          return rota
    javascript: |
      function lighthouse_rota(keepers, nights) {
        let queue = keepers.map(([name, away]) => ({ name, away, credit: 0, tired: new Set() }));
        let hours = 0;
        return nights.map((length, night) => {
          hours += length;
          const [chosen] = queue
            .filter((keeper) => !keeper.away.includes(night))
            .sort((a, b) => a.tired.has(night) - b.tired.has(night) || a.credit - b.credit);
          if (!chosen) return "-";
          const tired = chosen.tired.has(night);
          chosen.credit += tired ? hours * 2 : hours;
          chosen.tired.add(night + 1);
          if (hours >= 8) chosen.tired.add(night + 2);
          queue = [...queue.filter((keeper) => keeper !== chosen), chosen];
          hours = 0;
          return chosen.name + (tired ? "!" : "");
        });
      }

ForgeTimeline:
  Signature: forge_timeline(jobs)
  Input: >-
    with a list of jobs. A job is a list [letter, arrival, work, rank] of a distinct capital letter, a
    non-negative integer and two positive integers
  Output: >-
    a string with one character for each minute from minute 0 until all jobs are done. In each minute a
    smith serves one job that has arrived, in that minute or before, and has work left, or writes "." if
    there is none. A job's urgency is its rank plus half, rounded down, of its wait. Its wait is 0 in the minute
    of its arrival and in the minute just after it is served, and grows by 1 with each further minute.
    The smith takes the most urgent job, the earliest in the list on a tie, except that the
    job served in the previous minute, if it has work left, is kept unless another's urgency exceeds its own
    by 2 or more. Serving a job writes its letter and lowers its work by 1. But if the job has been served
    before and was not served in the previous minute, this minute only reheats it: that counts as serving
    it, but writes its letter in lower case and leaves its work unchanged. After a reheat, the job is always
    kept for the next minute
  Description: Preemption with ageing, a margin and a cost of resuming.
  Checks:
    idle_gaps: {assert: "f.call([['A', 2, 2, 1], ['B', 5, 1, 1]])", eq: ..AA.B}
    tie_by_list: {assert: "f.call([['Z', 0, 1, 2], ['A', 0, 1, 2], ['M', 0, 1, 3]])", eq: MZA}
    margin_of_one: {assert: "f.call([['A', 0, 3, 1], ['B', 1, 1, 2]])", eq: AAAB}
    margin_of_two: {assert: "f.call([['A', 0, 3, 1], ['B', 1, 1, 3]])", eq: ABaAA}
    ageing_preempts: {assert: "f.call([['A', 0, 6, 1], ['B', 0, 1, 1]])", eq: AAAABaAA}
    wait_restarts: {assert: "f.call([['A', 0, 5, 1], ['B', 0, 6, 1]])", eq: AAAABBBBaAbBB}
    reheat_is_protected: {assert: "f.call([['A', 0, 3, 1], ['B', 1, 1, 5], ['C', 3, 1, 9]])", eq: ABaACaA}
    waiting_breaks_rank: {assert: "f.call([['A', 0, 4, 9], ['B', 4, 1, 2], ['C', 0, 1, 1]])", eq: AAAACB}
    half_rounds_down: {assert: "f.call([['A', 0, 3, 9], ['B', 3, 1, 2], ['C', 0, 1, 1]])", eq: AAABC}
    empty: {assert: "f.call([])", eq: ""}
  Solution:
    python: |
      def forge_timeline(jobs):
          left = {letter: work for letter, _, work, _ in jobs}
          since = {letter: arrival for letter, arrival, _, _ in jobs}
          line = ""
          while any(left.values()):
              now, previous = len(line), line[-1:]
              urgency = {
                  letter: rank + (now - since[letter]) // 2
                  for letter, arrival, _, rank in jobs
                  if arrival <= now and left[letter]
              }
              if not urgency:
                  line += "."
                  continue
              chosen = max(urgency, key=urgency.get)
              if previous.islower() or (previous in urgency and urgency[chosen] - urgency[previous] < 2):
                  chosen = previous.upper()
              since[chosen] = now + 1
              if chosen in line and chosen != previous.upper():
                  line += chosen.lower()
              else:
                  line += chosen
                  left[chosen] -= 1
          return line
    javascript: |
      function forge_timeline(jobs) {
        const all = jobs.map(([letter, since, work, rank]) => ({ letter, since, work, rank }));
        let line = "";
        let previous;
        while (all.some((job) => job.work)) {
          const now = line.length;
          const urgency = (job) => job.rank + Math.floor((now - job.since) / 2);
          let [chosen] = all.filter((job) => job.since <= now && job.work).sort((a, b) => urgency(b) - urgency(a));
          if (!chosen) {
            line += ".";
            continue;
          }
          if (/[a-z]$/.test(line) || (previous?.work && urgency(chosen) - urgency(previous) < 2)) chosen = previous;
          chosen.since = now + 1;
          if (line.includes(chosen.letter) && chosen !== previous) {
            line += chosen.letter.toLowerCase();
          } else {
            line += chosen.letter;
            chosen.work--;
          }
          previous = chosen;
        }
        return line;
      }

PagerDigests:
  Signature: pager_digests(alerts, pause)
  Input: >-
    with a list of alerts in order of time and a positive integer. An alert is a list [time, topic] of a
    non-negative integer and a lower-case word
  Output: >-
    the list of pages sent, each a string that starts with the time at which it is sent. Each topic is handled
    on its own. An alert on a topic that is not muted is sent at once, as a page like "7 disk", and mutes the
    topic for a spell of length pause. Alerts on a muted topic are held. A spell of length L that starts at T
    ends at T + L, before any alert of that time is handled. If it ends with no alerts held, the topic is no
    longer muted. Otherwise those alerts are cleared and sent then as one page with their count, like "12 disk
    x3" (also "x1"), and a new spell starts at once. The new spell is as long as the one that ended if the
    count was 1, and otherwise twice as long, but never more than 3 times pause. Spells go on after the last
    alert. The pages are ordered by time, and then alphabetically by topic
  Description: Throttling with digests and a capped back-off.
  Checks:
    digest_after_last_alert: {assert: "f.call([[7, 'disk'], [7, 'disk'], [11, 'disk']], 5)", eq: [7 disk, 12 disk x2]}
    spell_ends_first: {assert: "f.call([[0, 'a'], [5, 'a']], 5)", eq: [0 a, 5 a]}
    held_by_new_spell: {assert: "f.call([[0, 'a'], [4, 'a'], [5, 'a']], 5)", eq: [0 a, 5 a x1, 10 a x1]}
    doubles: {assert: "f.call([[0, 'a'], [1, 'a'], [2, 'a'], [14, 'a']], 5)", eq: [0 a, 5 a x2, 15 a x1]}
    capped: {assert: "f.call([[t, 'a'] for t in [0, 1, 1, 3, 4, 5, 7]], 2)", eq: [0 a, 2 a x2, 6 a x3, 12 a x1]}
    one_keeps_the_length: {assert: "f.call([[t, 'a'] for t in [0, 1, 1, 3, 7]], 2)", eq: [0 a, 2 a x2, 6 a x1, 10 a x1]}
    silence_resets: {assert: "f.call([[t, 'a'] for t in [0, 1, 1, 30, 31]], 2)", eq: [0 a, 2 a x2, 30 a, 32 a x1]}
    topics_in_order:
      assert: "f.call([[2, 'net'], [2, 'fan'], [3, 'net'], [10, 'ups'], [10, 'fan']], 8)"
      eq: [2 fan, 2 net, 10 fan, 10 net x1, 10 ups]
    empty: {assert: "f.call([], 4)", eq: []}
  Solution:
    python: |
      def pager_digests(alerts, pause):
          pages = []
          for topic in {topic for _, topic in alerts}:
              times = [time for time, other in alerts if other == topic]
              while times:
                  start, spell = times.pop(0), pause
                  pages.append((start, topic))
                  while held := sum(time < start + spell for time in times):
                      start += spell
                      times = times[held:]
                      pages.append((start, f"{topic} x{held}"))
                      if held > 1:
                          spell = min(spell * 2, pause * 3)
          return [f"{time} {text}" for time, text in sorted(pages)]
    javascript: |
      function pager_digests(alerts, pause) {
        const pages = [];
        for (const topic of [...new Set(alerts.map(([, name]) => name))].sort()) {
          let times = alerts.filter(([, name]) => name === topic).map(([time]) => time);
          while (times.length) {
            let start = times.shift();
            let spell = pause;
            let held;
            pages.push([start, topic]);
            while ((held = times.filter((time) => time < start + spell).length)) {
              start += spell;
              times = times.slice(held);
              pages.push([start, `${topic} x${held}`]);
              if (held > 1) spell = Math.min(spell * 2, pause * 3);
            }
          }
        }
        return pages.sort(([a], [b]) => a - b).map((page) => page.join(" "));
      }
