// Runs in a page beside the example's, and posts what it finds to the test's server.

const STROKES = {
  0: [[128, 30], [85, 60], [70, 128], [85, 200], [128, 226], [171, 200], [186, 128], [171, 60], [128, 30]],
  1: [[130, 30], [128, 226]],
  2: [[75, 70], [100, 35], [145, 35], [165, 75], [140, 140], [75, 220], [190, 220]],
  3: [[75, 45], [130, 30], [165, 65], [120, 120], [180, 160], [165, 210], [115, 226], [70, 205]],
  6: [[150, 30], [95, 80], [75, 160], [95, 215], [140, 226], [180, 185], [150, 140], [80, 160]],
};

/** Draws each digit on the example's page, and reads the page's answer. */
async function draw() {
  const frame = Object.assign(document.createElement("iframe"), { src: "index.html", width: 800, height: 600 });
  document.body.append(frame);
  const find = (selector) => frame.contentDocument.querySelector(selector);
  while (!find("button")?.onclick) await new Promise((resolve) => setTimeout(resolve, 10));
  const canvas = find("canvas"), { left, top } = canvas.getBoundingClientRect();
  return Object.entries(STROKES).map(([digit, points]) => {
    find("button").click();
    points.forEach(([x, y], i) => {
      const place = { clientX: left + x, clientY: top + y, buttons: 1 };
      canvas.dispatchEvent(new PointerEvent(i ? "pointermove" : "pointerdown", place));
    });
    return [digit, find("output").value];
  });
}

async function compute(relaxedSimd) {
  const { load } = await import("./net.mjs");
  const model = await load({ relaxedSimd });
  const outputs = model.run(await (await fetch("inputs.json")).json());
  return { relaxedSimd: model.relaxedSimd, outputs: Object.values(outputs).map(({ data }) => [...data]) };
}

async function findAll() {
  return { drawn: await draw(), relaxed: await compute(true), plain: await compute(false) };
}

const found = await findAll().catch((error) => ({ error: String(error.stack) }));
await fetch("found", { method: "POST", body: JSON.stringify(found) });
