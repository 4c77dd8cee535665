// Classifies one digit in Node.
import { load } from "./digits.mjs"; // onnxc digits.onnx -o digits.mjs

const picture = `
  ..####..
  .##..##.
  .....##.
  ...###..
  ....###.
  ......#.
  .##..##.
  ..####..`;
const data = Float32Array.from(picture.match(/[.#]/g), (pixel) => (pixel === "#" ? 16 : 0));

const model = await load();
const { probabilities } = model.run({ image: { data, dims: [1, 8, 8] } });
const best = Math.max(...probabilities.data);
console.log(`${probabilities.data.indexOf(best)} (${Math.round(100 * best)}%)`);
