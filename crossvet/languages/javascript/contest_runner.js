// Runs inside the sandbox, after command.js and before a contest program: tells the host why the program failed.

process.on("uncaughtExceptionMonitor", (error) => {
  const cause = doesNotParse(error) ? "syntax_error" : causeOf(error);
  writeSync(CHANNEL, stringify({ cause, detail: String(error).slice(0, 300) }) + "\n");
});
