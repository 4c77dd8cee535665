// node serve.mjs net.mjs: runs a model for node.py, with a line of JSON each way for each request.
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

function encode(_, value) {
  if (!ArrayBuffer.isView(value)) return value;
  return { bytes: Buffer.from(value.buffer).toString("base64") };
}

function decode(_, value) {
  if (value?.entries && !Array.isArray(value)) return new Map(value.entries);
  if (!value?.array) return value;
  return new globalThis[value.array](Uint8Array.from(Buffer.from(value.bytes, "base64")).buffer);
}

/** The seconds that each of at least two runs takes. */
function time(run, seconds) {
  run(); // Another engine has had the caches.
  const times = [], end = performance.now() + 1000 * seconds;
  while (times.length < 2 || performance.now() < end) {
    const start = performance.now();
    run();
    times.push((performance.now() - start) / 1000);
  }
  return times;
}

const { load } = await import(pathToFileURL(process.argv[2]));
const model = await load();
console.log(JSON.stringify(model));

for await (const line of createInterface({ input: process.stdin })) {
  const { inputs, seed, seconds } = JSON.parse(line, decode);
  const run = () => model.run(Object.fromEntries(inputs), { seed: seed ?? undefined });
  try {
    console.log(JSON.stringify({ result: seconds ? time(run, seconds) : run() }, encode));
  } catch ({ message, status }) {
    console.log(JSON.stringify({ message, status }));
  }
}
