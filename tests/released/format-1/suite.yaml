.shared: &shared
  Input: with a whole number of buns

TraysNeeded:
  <<: *shared
  Signature: trays_needed(buns)
  Output: how many trays hold them all, when a tray holds 14 buns
  Fact: a tray that is partly full counts
  Checks:
    name: {assert: "f.name", eq-any: [trays_needed, traysNeeded]}
    exact: {assert: "f.call(28)", eq: 2}
    one_over: {assert: "f.call(29)", eq: 3, weight: 2}
  Solution:
    python: "def trays_needed(buns): return (buns + 13) // 14"
    javascript: "const trays_needed = (buns) => Math.ceil(buns / 14);"
