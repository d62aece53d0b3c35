// What the views share. Text enters the page only as text nodes and attribute values, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const text = (number) => data.texts[number];

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value !== undefined) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

function table(attributes, headings, rows) {
  const heads = headings.map((heading) => element("th", { scope: "col" }, heading));
  return element("table", attributes, element("thead", {}, element("tr", {}, heads)), element("tbody", {}, rows));
}

const quiet = (words, tag = "span") => element(tag, { class: "quiet" }, words);

// All that is being looked at is in the address, after the #.
const readState = (hash = location.hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));

function link(state, changes) {
  const kept = Object.entries({ ...state, ...changes }).filter(([, value]) => value !== undefined && value !== "");
  return `#${new URLSearchParams(kept)}`;
}

function go(changes) {
  location.hash = link(readState(), changes);
}

const runNumber = (value, fallback) => (/^\d+$/.test(value) && data.runs[value] ? Number(value) : fallback);
const answersTo = (run, item) => data.runs[run].answers[item] ?? [];
const languageTitle = (name) => (Object.hasOwn(data.languages, name) ? data.languages[name] : name);
const spaced = (name) => name.replaceAll("_", " ");

function grade(answers) {
  const graded = answers.filter((answer) => answer.status !== "ERROR");
  if (!graded.length) return { kind: "error", words: answers.length ? "! error" : "not asked" };
  const sum = (key) => Number(graded.reduce((total, answer) => total + answer[key], 0).toFixed(2));
  const passes = graded.every((answer) => answer.status === "PASS");
  const [kind, sign] = passes ? ["pass", "✓"] : sum("passed") ? ["part", "◐"] : ["fail", "✗"];
  return { kind, words: `${sign} ${sum("passed")}/${sum("total")}${graded.length < answers.length ? " !" : ""}` };
}

function badge(answers, tag = "span", attributes = {}) {
  const { kind, words } = grade(answers);
  return element(tag, { class: `grade ${kind}`, ...attributes }, words);
}

const fitsFilters = (state) => (answer) =>
  (!state.status || answer.status === state.status) && (!state.cause || answer.cause === state.cause);

// The numbers of the questions that pass the filters, going by these runs' answers.
function filteredItems(state, runs) {
  const trait = { points: (answers) => grade(answers).words, text: (answers) => answers.map((each) => each.answer).join() };
  const traitOf = Object.hasOwn(trait, state.changed) && trait[state.changed];
  return [...data.items.keys()].filter((item) => {
    const cells = runs.map((run) => answersTo(run, item));
    return (
      (!state.language || data.items[item].language === state.language) &&
      cells.some((answers) => answers.some(fitsFilters(state))) &&
      (!traitOf || new Set(cells.map(traitOf)).size > 1)
    );
  });
}

function chooser(label, key, options, value) {
  const choices = options.map(([own, words]) => element("option", { value: own, selected: `${own}` === `${value}` }, words));
  const change = (event) => go({ [key]: event.target.value });
  return element("div", {}, element("label", { for: `choose-${key}` }, `${label} `), element("select", { id: `choose-${key}`, change }, choices));
}
