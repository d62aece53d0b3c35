// Two runs side by side: the verdict, their settings and ledgers, and where their answers part.

function chosenPair(state) {
  const a = runNumber(state.a, data.pairs[0]?.a ?? 0);
  return [a, runNumber(state.b, a === 0 ? 1 : 0)];
}

function verdictOn(a, b) {
  const pair = data.pairs.find((each) => (each.a === a && each.b === b) || (each.a === b && each.b === a));
  if (!pair) return quiet("These two were not tested against each other. For a verdict, give only them to crossvet compare.", "p");
  const sign = pair.a === a ? 1 : -1;
  const points = (share) => `${share * sign > 0 ? "+" : ""}${(100 * share * sign).toFixed(1)}`;
  const [low, high] = (sign > 0 ? [pair.low, pair.high] : [pair.high, pair.low]).map(points);
  const verdict = ["unclear", "equivalent"].includes(pair.verdict) ? pair.verdict : pair.delta * sign > 0 ? "better" : "worse";
  const reach = pair.detectable ? ` These questions could show a change of about ${Math.ceil(100 * pair.detectable - 0.5) || 1}.` : " There are too few questions for any verdict.";
  return element(
    "p",
    {},
    element("strong", { class: `verdict ${verdict}` }, verdict === "unclear" ? "Unclear." : `B is ${verdict}.`),
    ` B against A: ${points(pair.delta)} percentage points (95% range ${low} to ${high}, adjusted p ${pair.p}).`,
    pair.identical && " Every answer has the same text.",
    verdict === "unclear" && reach,
  );
}

function ledgers(runs) {
  const alike = [];
  const rows = data.keys.flatMap((key) => {
    const entries = runs.map((run) => (Object.hasOwn(run.settings, key) ? run.settings[key] : undefined));
    if (!entries.some(Boolean)) return [];
    const differs = entries[0]?.value !== entries[1]?.value;
    if (!differs && !entries.some((entry) => entry?.status)) {
      alike.push(`${key} ${entries[0].value}`);
      return [];
    }
    const cells = entries.map((entry) =>
      entry
        ? element("td", {}, entry.value, " ", quiet(entry.status), entry.detail && quiet(entry.detail, "small"))
        : element("td", { class: "quiet" }, "not given"),
    );
    return element("tr", { class: differs && "differs" }, element("th", { scope: "row" }, differs ? `≠ ${key}` : key), cells);
  });
  const headings = ["Setting", `A: ${runs[0].label}`, `B: ${runs[1].label}`];
  return [table({ id: "ledgers" }, headings, rows), alike.length && quiet(`Both have ${alike.join(", ")}.`, "p")];
}

function partingPoint(first, second) {
  let point = 0;
  while (point < first.length && first[point] === second[point]) point += 1;
  return /[\ud800-\udbff]/.test(first[point - 1] ?? "") ? point - 1 : point;
}

function partedTexts(titles, texts) {
  const point = texts[0] === texts[1] ? undefined : partingPoint(...texts);
  const halves = texts.map((own, side) => {
    const rest = point !== undefined && element("mark", { title: "The two part here" }, own.slice(point));
    return element("div", {}, element("h3", {}, titles[side]), element("pre", {}, own.slice(0, point), rest));
  });
  return element("div", { class: "halves" }, halves);
}

function howTheyDiffer(first, second) {
  if (!first || !second) return "in one run only";
  if (first.prompt !== second.prompt) return "the prompts differ";
  if (first.answer === second.answer) return "the same answer";
  const lines = text(first.answer).slice(0, partingPoint(text(first.answer), text(second.answer))).split("\n");
  return `they part at line ${lines.length}, column ${lines.at(-1).length + 1}`;
}

function answerPair(state, numbers, item, sample) {
  const { name, language } = data.items[item];
  const answers = numbers.map((run) => answersTo(run, item).find((answer) => answer.sample === sample));
  const key = `${name} ${language} ${sample}`;
  const summary = element(
    "summary",
    {},
    element("strong", {}, `${name} `, quiet(languageTitle(language) + (sample ? `, sample ${sample}` : ""))),
    answers.map((answer) => badge(answer ? [answer] : [])),
    quiet(howTheyDiffer(...answers)),
  );
  const details = element("details", { open: state.open === key }, summary);
  const fill = () => {
    const [prompts, texts] = ["prompt", "answer"].map((part) => answers.map((answer) => text(answer?.[part] ?? 0)));
    const titles = answers.map((answer, side) => [
      `${"AB"[side]}: ${answer ? `${outcome({ ...answer, tokens: 0 })} · ` : "not asked"}`,
      answer && element("a", { href: answerLink(state, numbers[side], item, sample) }, "code and checks"),
    ]);
    const differentPrompts = answers.every(Boolean) && prompts[0] !== prompts[1];
    const parts = element("div", {}, differentPrompts && partedTexts(["A's prompt", "B's prompt"], prompts), partedTexts(titles, texts));
    details.append(parts);
  };
  details.addEventListener("toggle", () => {
    if (details.open && details.childElementCount === 1) fill();
    if (details.open || readState().open === key) history.replaceState(null, "", link(readState(), { open: details.open ? key : "" }));
  });
  return details;
}

function showPair(state) {
  const numbers = chosenPair(state);
  const runs = numbers.map((number) => data.runs[number]);
  const items = filteredItems(state, numbers);
  const { shown, pager } = paged(items, state, 500);
  const pairs = shown.flatMap((item) => {
    const samples = new Set(numbers.flatMap((run) => answersTo(run, item).map((answer) => answer.sample)));
    return [...samples].map((sample) => answerPair(state, numbers, item, sample));
  });
  byId("pair").replaceChildren(
    element("section", {}, element("h2", {}, `A scores ${runs[0].score}. B scores ${runs[1].score}.`), verdictOn(...numbers)),
    element("section", {}, element("h2", {}, "Settings and ledgers"), ledgers(runs)),
    element("section", {}, element("h2", { role: "status" }, `${items.length} of ${data.items.length} questions`), pager, pairs),
  );
  if (state.open) byId("pair").querySelector("details[open]")?.scrollIntoView();
}
