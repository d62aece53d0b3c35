// Runs inside the jail: loads JavaScript code and calls its function. It never sees an expected value.
// Requests and replies are those of python_runner.py, and values are those of values.py.
(() => {
  "use strict";
  const { readSync, writeSync } = require("fs");
  const { compileFunction } = require("vm");
  const { parse, stringify } = JSON;
  const CHANNEL = 3;
  const MOST_ITEMS = 1e6;

  function reply(message) {
    const bytes = Buffer.from(stringify(message) + "\n");
    for (let sent = 0; sent < bytes.length; ) sent += writeSync(CHANNEL, bytes, sent);
  }

  const buffer = Buffer.alloc(1 << 16);
  function nextRequest() {
    let line = "";
    while (!line.endsWith("\n")) {
      const length = readSync(CHANNEL, buffer);
      if (!length) process.exit(0);
      line += buffer.latin1Slice(0, length); // the host writes ASCII
    }
    return parse(line);
  }

  function decode(data) {
    if (Array.isArray(data)) return data.map(decode);
    if (data === null || typeof data !== "object") return data;
    if (data.dict) return Object.fromEntries(data.dict.map(decode));
    if (data.set) return new Set(decode(data.set));
    if (data.int) return (data.int[0] === "-" ? -1 : 1) * Number(data.int.replace("-", ""));
    if (data.float) return Number(data.float.replace("inf", "Infinity"));
    if (data.bytes !== undefined) return Buffer.from(data.bytes, "hex");
    return decode(data.tuple);
  }

  class TooLarge extends Error {}

  function encode(value) {
    let budget = MOST_ITEMS;
    const each = (items) => Array.from(items, (item) => convert(item));
    function convert(item) {
      if (--budget < 0) throw new TooLarge("the result has over 1,000,000 items");
      if (item === undefined || item === null) return null;
      if (item instanceof Number || item instanceof String || item instanceof Boolean) item = item.valueOf();
      if (typeof item === "boolean" || typeof item === "string") return item;
      if (typeof item === "number") return Number.isFinite(item) ? item : { float: String(item) };
      if (typeof item === "bigint") return { int: item.toString(16) };
      if (typeof item !== "object") return { opaque: typeof item };
      if (item instanceof Map) return { dict: each(item) };
      if (item instanceof Set) return { set: each(item) };
      if (Symbol.iterator in item) return each(item);
      const kind = Object.prototype.toString.call(item).slice(8, -1);
      return kind === "Object" ? { dict: each(Object.entries(item)) } : { opaque: kind };
    }
    return convert(value);
  }

  function failure(error, cause = "exception") {
    const detail = String(error).slice(0, 300);
    if (error instanceof TooLarge || /allocation failed|Invalid string length/.test(detail)) cause = "memory";
    if (error?.code === "EACCES" || error?.code === "EPERM") cause = "denied";
    return { cause, detail };
  }

  // Node's console would fill a stream that nobody drains, and costs time to start.
  const quiet = new Proxy({}, { get: () => () => {} });
  const builtIn = new Set(Object.getOwnPropertyNames(globalThis));
  function load(program) {
    // An undeclared variable is a global, and would outlive its check.
    for (const name of Object.keys(globalThis)) if (!builtIn.has(name)) delete globalThis[name];
    globalThis.console = quiet;
    globalThis.module = { exports: {} };
    globalThis.exports = module.exports;
    return program();
  }

  reply({});
  const setup = nextRequest();
  let program;
  try {
    program = compileFunction(`${setup.code}\n;return ${setup.function};`);
  } catch (error) {
    return reply(failure(error, "syntax_error"));
  }
  reply({});

  for (let target; ; ) {
    const request = nextRequest();
    try {
      if (request.fresh || !target) target = load(program);
      reply({ value: encode(target(...decode(request.arguments))) });
    } catch (error) {
      reply(failure(error));
    }
  }
})();
