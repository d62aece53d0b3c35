// Runs inside the sandbox, after command.js: an answer with its tests. It is also node:test's reporter, where they
// use that. languages/testing.py describes what it reports.
const { resolve, delimiter } = require("path");
const { pathToFileURL } = require("url");
const { compileFunction } = require("vm");
const { promiseHooks } = require("v8");
const Module = require("module");
const { AssertionError } = require("assert");

const job = JSON.parse(process.argv.pop());
const buffer = Buffer.alloc(100);
const token = buffer.toString("latin1", 0, fs.readSync(CHANNEL, buffer)).trim();
const tell = (report) => writeSync(CHANNEL, stringify({ ...report, token }) + "\n");
let wasUsed = false;
let isDone = false;

function failure(error) {
  const detail = String(error).split("\nRequire stack:")[0].slice(0, 600) + lineOfTheTests(error);
  if (error?.code === "ERR_ASSERTION") return { cause: "wrong_result", detail };
  const isAbsent = /does not provide an export|Named export .* not found|is not a constructor/.test(detail);
  return { cause: isAbsent ? "wrong_signature" : causeOf(error), detail };
}

function lineOfTheTests(error) {
  for (const [, file, line] of String(error?.stack).matchAll(/^ +at .*\/([^/]+):(\d+):\d+\)?$/gm)) {
    if (file in sources) return `, at ${sources[file].split("\n")[line - 1]?.trim().slice(0, 300)}`;
  }
  return "";
}

function end(report) {
  if (isDone) return;
  isDone = true;
  if (report) tell(report);
  tell({ is_done: true, was_used: wasUsed });
  process.reallyExit(0);
}

module.exports = async function* (events) {
  const parents = [];
  for await (const { type, data } of events) {
    if (type === "test:start") parents.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const error = data.details?.error;
    const isOnlyAGroup = error ? error.failureType === "subtestsFailed" : data.details?.type === "suite";
    const test = [...parents.slice(0, data.nesting), data.name].join(" > ");
    if (data.skip || data.todo) tell({ test, is_skipped: true });
    else if (!isOnlyAGroup) tell({ test, ...(error && failure(error.cause ?? error)) });
  }
  // node:test also fails a run for an error that came after its test had ended.
  end(process.exitCode ? { cause: "exception", detail: "an error came outside any test" } : undefined);
};

if (job.isStandIn) {
  const use = () => {
    wasUsed = true;
    throw new Error("this is only a stand-in");
  };
  const standIn = new Proxy(function () {}, { apply: use, construct: use, get: use, has: use, ownKeys: use });
  const standInModule = new Proxy(function () {}, { apply: use, construct: use, get: (_, name) => (name === "__esModule" ? undefined : standIn) });
  Object.assign(globalThis, { standIn, standInModule });
}

// The real console.assert only prints, so wrong answers would pass. A test may catch the error, so it is told at once.
function assert(holds, ...words) {
  if (holds) return;
  const error = new AssertionError({ message: words.join(" ") || "console.assert failed" });
  if (job.hasNamedTests) throw error;
  end({ test: "", ...failure(error) });
}
Object.defineProperty(console, "assert", { get: () => assert, set() {}, configurable: false });

// Some tests draw their inputs.
let state = 1;
Math.random = () => (state = (state * 48271) % 2147483647) / 2147483647;

// `import` does not look in NODE_PATH.
if (process.env.NODE_PATH) fs.symlinkSync(process.env.NODE_PATH.split(delimiter)[0], "node_modules");

const sources = Object.fromEntries(job.tests.map((file) => [file, fs.readFileSync(file, "utf8")]));
try {
  compileFunction(fs.readFileSync(job.solution, "utf8").replace(/^#!.*/, ""));
} catch (error) {
  end({ cause: "syntax_error", detail: String(error) });
}

// Whether the nearest caller outside Node and this file is a line of the tests.
function isCalledByTheTests() {
  const { stack } = new Error();
  const [, file, line] = [...stack.matchAll(/^ +at (?!.*(?:node:|\.runner\.cjs)).*\/([^/]+):(\d+):\d+\)?$/gm)][0] ?? [];
  return file in sources && line >= job.firstLine && !/\.(?:race|any) /.test(stack);
}

// Without node:test, the tests are over when Node has nothing left to do. That is also so if they wait for ever.
function watchTheScript() {
  const awaited = new Set();
  let looks = 2000;
  promiseHooks.onInit((promise, parent) => parent && looks-- > 0 && isCalledByTheTests() && awaited.add(promise));
  promiseHooks.onSettled((promise) => awaited.delete(promise));
  const endWith = (code) => end({ test: "", ...(code && { cause: "wrong_result", detail: `the tests exited with ${code}` }) });
  const { exit } = process;
  process.exit = (code) => (isCalledByTheTests() ? endWith(code ?? process.exitCode) : exit(code));
  process.on("uncaughtException", (error) => end({ test: "", ...failure(error) }));
  return () => (awaited.size ? end({ test: "", cause: "wrong_result", detail: "a promise never settled" }) : endWith(process.exitCode));
}

async function run() {
  const finish = job.hasNamedTests ? () => setTimeout(end, 1000) : watchTheScript();
  for (const file of job.tests) {
    // As the main module, so that a main block in the tests runs.
    await (file.endsWith(".mjs") ? import(pathToFileURL(resolve(file))) : Module._load(resolve(file), null, true));
  }
  process.once("beforeExit", finish);
}

run().catch((error) => {
  const report = failure(error);
  // The answer is known to parse, so an error of syntax in loading is the tests' own.
  end(doesNotParse(error) && report.cause === "exception" ? { broken: report.detail } : report);
});
