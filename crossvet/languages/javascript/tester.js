// Runs inside a sandbox of its own, after channel.js: a suite's tests, for one answer after another.
// No answer's code comes here. It takes the `tests` request of python/tester.py.

class Aborted extends Error {}
class Failed extends Error {}

function runTests({ tests, helpers, function: name }) {
  let calls = 0;
  let last = "";
  function proxy(...given) {
    calls++;
    const reply = exchange({ arguments: encode(given) });
    if (reply.abort) throw new Aborted();
    const [value] = reply.values;
    last = `${name}(${stringify(encode(given)).slice(1, -1).slice(0, 150)}) gave ${stringify(value)?.slice(0, 150)}`;
    return decode(value);
  }
  // The real console.assert only prints, so wrong answers would pass.
  function assert(holds) {
    if (!holds) throw new Failed();
  }
  // Some tests draw their inputs.
  let state = 1;
  Math.random = () => (state = (state * 48271) % 2147483647) / 2147483647;

  forgetGlobals();
  try {
    compileFunction(`${helpers}\n;${tests}`, [name, "console"])(proxy, consoleWith({ assert }));
    return calls ? {} : { broken: "they never call the function" };
  } catch (error) {
    if (error instanceof Aborted) return {};
    if (!calls) return { broken: String(error) };
    return { failed: error instanceof Failed ? last : `${error}, after ${last}` };
  }
}

for (let reply = {}; ; ) {
  const request = exchange(reply);
  // It foresees no calls, since starting Node for an answer costs far more than they do.
  reply = request.rehearse ? { calls: [] } : runTests(request);
}
