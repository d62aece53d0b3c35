// What JavaScript's two runners share inside the sandbox: their line to the host, and the values of values.py.
"use strict";
const { readSync, writeSync } = require("fs");
const { compileFunction } = require("vm");
const { parse, stringify } = JSON;
const CHANNEL = 3;
const MOST_ITEMS = 4e6;
const buffer = Buffer.allocUnsafe(1 << 16);

// Node's own handlers would outlive these signals, or start a debugger. Removing a listener restores the default.
for (const name of ["SIGINT", "SIGTERM", "SIGUSR1"]) process.on(name, () => {}).removeAllListeners(name);

// Sends a reply, and waits for the next request.
function exchange(reply) {
  const bytes = Buffer.from(stringify(reply) + "\n");
  for (let sent = 0; sent < bytes.length; ) sent += writeSync(CHANNEL, bytes, sent);
  let line = "";
  for (let length = 0; !length || buffer[length - 1] !== 10; ) {
    length = readSync(CHANNEL, buffer);
    if (!length) process.exit(0);
    line += buffer.latin1Slice(0, length); // the host writes ASCII
  }
  return parse(line);
}

function decode(data) {
  if (Array.isArray(data)) return data.map(decode);
  if (data === null || typeof data !== "object") return data;
  const [[tag, content]] = Object.entries(data);
  const integer = () => (content[0] === "-" ? -1n : 1n) * BigInt("0x" + content.replace(/^-?(0x)?/, ""));
  switch (tag) {
    case "undefined": return undefined;
    case "dict": return Object.fromEntries(decode(content));
    case "map": return new Map(decode(content));
    case "set": return new Set(decode(content));
    case "tuple": return decode(content);
    case "iterator": return decode(content).values();
    case "int": return Number(integer());
    case "bigint": return integer();
    case "float": return Number(content.replace("inf", "Infinity"));
    case "bytes": return Buffer.from(content, "hex");
    default: return Symbol("opaque");
  }
}

class TooLarge extends Error {}

function encode(value) {
  let budget = MOST_ITEMS;
  const each = (items) => Array.from(items, (item) => convert(item));
  function convert(item) {
    if (--budget < 0) throw new TooLarge("the result has over 4,000,000 items");
    if (item === undefined) return { undefined: true };
    if (item instanceof Number || item instanceof String || item instanceof Boolean) item = item.valueOf();
    if (item === null || typeof item === "boolean" || typeof item === "string") return item;
    if (typeof item === "number") return Number.isFinite(item) ? item : { float: String(item) };
    if (typeof item === "bigint") return { bigint: item.toString(16) };
    if (typeof item !== "object") return { opaque: typeof item };
    if (Array.isArray(item)) return each(item);
    if (item instanceof Map) return { map: each(item) };
    if (item instanceof Set) return { set: each(item) };
    if (Symbol.iterator in item) return { iterator: each(item) };
    const kind = Object.prototype.toString.call(item).slice(8, -1);
    return kind === "Object" ? { dict: each(Object.entries(item)) } : { opaque: kind };
  }
  return convert(value);
}

// Node's console would fill a stream that nobody drains, and costs time to start.
const consoleWith = (methods) => new Proxy(methods, { get: (own, name) => own[name] ?? (() => {}) });

// An undeclared variable is a global, and would outlive the code that made it.
const builtIn = new Set(Object.getOwnPropertyNames(globalThis));
function forgetGlobals() {
  for (const name of Object.keys(globalThis)) if (!builtIn.has(name)) delete globalThis[name];
}
