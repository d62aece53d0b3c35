// Shows the view that the address names, and holds the filters and the theme.

const VIEWS = { overview: () => {}, grid: showGrid, ...(data.runs.length > 1 && { pair: showPair }) };
let drawn;

function showFilters(state, view) {
  const answers = data.runs.flatMap((run) => Object.values(run.answers).flat());
  const seen = (key) => [...new Set(answers.map((answer) => answer[key]).filter(Boolean))].sort().map((name) => [name, spaced(name)]);
  const filter = (label, key, options) => chooser(label, key, [["", "any"], ...options], state[key]);
  const runs = data.runs.map((run, number) => [number, run.label]);
  byId("filters").replaceChildren(
    ...(view === "pair" ? chosenPair(state).map((run, side) => chooser("AB"[side], "ab"[side], runs, run)) : []),
    filter("Language", "language", Object.entries(data.languages)),
    filter("Status", "status", seen("status")),
    filter("Cause", "cause", seen("cause")),
    ...(runs.length > 1 ? [chooser("Show", "changed", [["", "all"], ["points", "changed points only"], ["text", "changed text only"]], state.changed)] : []),
  );
}

function route() {
  const state = readState();
  const view = Object.hasOwn(VIEWS, state.view) ? state.view : "overview";
  const focused = document.activeElement?.id;
  // Opening or closing an answer leaves the view behind it as it is, with its scroll and focus.
  const behind = link(state, { run: "", question: "", in: "", sample: "", open: "" });
  if (behind !== drawn) {
    drawn = behind;
    for (const name of ["overview", "grid", "pair"]) byId(name).hidden = name !== view;
    byId("filters").hidden = view === "overview";
    for (const tab of document.querySelectorAll("nav a")) {
      tab.href = link(readState(behind), { view: tab.dataset.view, page: "" });
      tab.ariaCurrent = tab.dataset.view === view ? "page" : null;
    }
    if (view !== "overview") showFilters(state, view);
    VIEWS[view](state);
  }
  showAnswer(state);
  if (focused) byId(focused)?.focus();
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  byId("theme").textContent = isDark ? "Light" : "Dark";
}

const systemTheme = matchMedia("(prefers-color-scheme: dark)");
setTheme(systemTheme.matches);
systemTheme.addEventListener("change", () => setTheme(systemTheme.matches));
byId("theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme === "light"));
byId("theme").hidden = document.querySelector("nav").hidden = false;
addEventListener("hashchange", route);
route();
