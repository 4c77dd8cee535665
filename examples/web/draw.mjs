// Classifies the digit on the page's canvas while it is being drawn.
import { load } from "./digits.mjs"; // onnxc digits.onnx -o digits.mjs

const model = await load();
const canvas = document.querySelector("canvas");
const answer = document.querySelector("output");
const meters = Array.from({ length: 10 }, () => document.createElement("meter"));
for (const meter of meters)
  document.querySelector("ol").appendChild(document.createElement("li")).append(meter);

// Each is a list of points.
let strokes = [];

function paint(target, lineWidth, place) {
  const pen = target.getContext("2d");
  pen.clearRect(0, 0, target.width, target.height);
  Object.assign(pen, { lineWidth, lineCap: "round", lineJoin: "round" });
  pen.beginPath();
  for (const stroke of strokes) {
    pen.moveTo(...place(stroke[0]));
    for (const point of stroke) pen.lineTo(...place(point));
  }
  pen.stroke();
  return pen;
}

// The model's training images were 32 by 32 pixels, filled from top to bottom by the digit. Its
// input is the number of inked pixels in each square of 4 by 4.
function image() {
  const points = strokes.flat();
  const [across, down] = [0, 1].map((axis) => {
    const values = points.map((point) => point[axis]);
    const [least, most] = [Math.min(...values), Math.max(...values)];
    return { middle: (least + most) / 2, size: Math.max(most - least, 1) };
  });
  const scaleDown = 27 / down.size, scaleAcross = Math.min(scaleDown, 16 / across.size);
  const place = ([x, y]) => [16 + (x - across.middle) * scaleAcross, 16 + (y - down.middle) * scaleDown];
  const pixels = paint(new OffscreenCanvas(32, 32), 5.5, place).getImageData(0, 0, 32, 32).data;

  const data = new Float32Array(64);
  for (let y = 0; y < 32; ++y)
    for (let x = 0; x < 32; ++x) data[8 * (y >> 2) + (x >> 2)] += pixels[4 * (32 * y + x) + 3] / 255;
  return { data, dims: [1, 8, 8] };
}

function update() {
  paint(canvas, 18, (point) => point);
  const shares = strokes.length ? model.run({ image: image() }).probabilities.data : [];
  meters.forEach((meter, digit) => (meter.value = shares[digit] ?? 0));
  answer.value = strokes.length ? shares.indexOf(Math.max(...shares)) : "";
}

canvas.onpointerdown = (event) => {
  strokes.push([[event.offsetX, event.offsetY]]);
  update();
};
canvas.onpointermove = (event) => {
  if (!event.buttons || !strokes.length) return;
  strokes.at(-1).push([event.offsetX, event.offsetY]);
  update();
};
document.querySelector("button").onclick = () => {
  strokes = [];
  update();
};
