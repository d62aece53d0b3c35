// Runs inside the sandbox, after channel.js: loads an answer's code and calls its function.
// It never sees an expected value. It takes the `code` and `arguments` requests of python/runner.py.

function failure(error, cause = "exception") {
  const detail = String(error).slice(0, 300);
  if (error instanceof TooLarge || /allocation failed|Failed to allocate|Invalid string length/.test(detail)) cause = "memory";
  if (error?.code === "EACCES" || error?.code === "EPERM") cause = "denied";
  return { cause, detail };
}

function load(program) {
  forgetGlobals();
  globalThis.console = consoleWith({});
  globalThis.module = { exports: {} };
  globalThis.exports = module.exports;
  return program();
}

const setup = exchange({});
let program;
try {
  program = compileFunction(`${setup.code}\n;return ${setup.function};`);
} catch (error) {
  exchange(failure(error, "syntax_error"));
}

for (let reply = {}, target; ; ) {
  const request = exchange(reply);
  try {
    if (request.fresh) target = undefined;
    target ??= load(program);
    reply = { value: encode(target(...decode(request.arguments))) };
  } catch (error) {
    reply = failure(error);
    // A check can name only a Python exception, and any error stands for that here.
    if (typeof target === "function" && reply.cause !== "memory") reply.raised = [];
  }
}
