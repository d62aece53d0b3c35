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
  if (error?.code === "EFBIG" || /allocation failed|Failed to allocate|Invalid string length/.test(error?.message)) return "memory";
  return ["EACCES", "EPERM", "EROFS"].includes(error?.code) ? "denied" : "exception";
}

// Running code can raise such an error too, as JSON.parse does. This one comes from Node's own loader.
const doesNotParse = (error) => error instanceof SyntaxError && /node:/.test(/\n +at .*/.exec(error.stack));
