// Classifies ten digits with the module that the Makefile builds.
import { readFileSync } from "node:fs";

const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]));
const { memory, sample, classify } = instance.exports;

let correct = 0;
for (let digit = 0; digit < 10; ++digit) {
  const address = classify(sample(digit));
  if (!address) throw new Error("the run failed");
  const probabilities = new Float32Array(memory.buffer, address, 10);
  const best = probabilities.indexOf(Math.max(...probabilities));
  console.log(`${digit}: ${best} (${Math.round(100 * probabilities[best])}%)`);
  correct += best === digit;
}
console.log(`${correct} of 10 correct`);
process.exitCode = correct === 10 ? 0 : 1;
