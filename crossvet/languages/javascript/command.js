// What JavaScript's two runners of commands share inside the sandbox.
"use strict";
const fs = require("fs");
const { writeSync } = fs;
const { stringify } = JSON;
const CHANNEL = 3;

// Node's own handlers would outlive these signals, or start a debugger. Removing a listener restores the default.
for (const name of ["SIGINT", "SIGTERM", "SIGUSR1"]) process.on(name, () => {}).removeAllListeners(name);

// Or output that does not fit the pipe would pile up in memory, and be lost at process.exit.
for (const stream of [process.stdout, process.stderr]) stream._handle?.setBlocking?.(true);

function causeOf(error) {
  if (error?.code === "EFBIG" || /allocation failed|Invalid string length/.test(error?.message)) return "memory";
  return ["EACCES", "EPERM", "EROFS"].includes(error?.code) ? "denied" : "exception";
}

// One that the answer's own running code raised, as JSON.parse does, is no fault of its syntax.
const doesNotParse = (error) => error instanceof SyntaxError && !/\n +at .*solution\.js/.test(error.stack);
