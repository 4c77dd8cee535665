// Fetches and instantiates the WebAssembly. NAME, WASM_URL and WEIGHTS_URL are defined at the top.

/** The bytes of a URL, a path in Node, a Response, a Blob or a buffer, or of a promise of one. */
async function bytesOf(source) {
  source = await source;
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (source.byteLength !== undefined) return new Uint8Array(source);
  if (source.ok === false) throw new Error(`cannot fetch ${source.url}: status ${source.status}`);
  if (source.arrayBuffer) return new Uint8Array(await source.arrayBuffer());
  if (!globalThis.process?.versions?.node || /^(https?|blob|data):/.test(source)) return bytesOf(fetch(source));
  const files = "node:fs/promises"; // As a variable, bundlers leave it alone.
  const { readFile } = await import(/* webpackIgnore: true */ /* @vite-ignore */ files);
  return readFile(/^file:/.test(source) ? new URL(source) : source);
}

/** Yields the sections of a module. Each spans `start` to `end`, and its contents begin at `body`. */
function* sectionsOf(bytes) {
  for (let start = 8, end; start < bytes.length; start = end) {
    let body = start + 1, size = 0;
    for (let scale = 1, more = true; more; scale *= 128, more = bytes[body++] >= 128) size += (bytes[body] & 127) * scale;
    end = body + size;
    yield { id: bytes[start], start, body, end };
  }
}

/**
 * The same module with relaxed SIMD, or null. An engine refuses a whole module for one instruction
 * that it lacks, so that code travels in a custom section, and here takes the other's place.
 */
function withRelaxedSimd(bytes) {
  const CUSTOM = 0, CODE = 10, TAG = "\x0donnxc.relaxed"; // The name, after its length.
  const sections = [...sectionsOf(bytes)];
  const isSpare = ({ id, body }) => id === CUSTOM && decoder.decode(bytes.slice(body, body + TAG.length)) === TAG;
  const code = sections.find(({ id }) => id === CODE), spare = sections.find(isSpare);
  if (!code || !spare) return null;
  const parts = [[0, code.start], [spare.body + TAG.length, spare.end], [code.end, spare.start]];
  const result = new Uint8Array(parts.reduce((length, [start, end]) => length + end - start, 0));
  parts.reduce((next, [start, end]) => (result.set(bytes.subarray(start, end), next), next + end - start), 0);
  return WebAssembly.validate(result) ? result : null;
}

export async function load({ wasm = WASM_URL, weights = WEIGHTS_URL, relaxedSimd = true, operators = {} } = {}) {
  if (weights && !WEIGHTS_URL) throw new TypeError("this model holds its weights; compile it with --weights external");
  const [bytes, weightsBytes] = await Promise.all([bytesOf(wasm), weights && bytesOf(weights)]);
  const relaxed = relaxedSimd && withRelaxedSimd(bytes);
  const module = await WebAssembly.compile(relaxed || bytes);
  const external = new Operators(module, operators);
  const { exports } = await WebAssembly.instantiate(module, external.imports);
  if (!exports[`${NAME}_model`]) throw new TypeError(`this WebAssembly holds no model named ${NAME}`);
  return new Model(exports, weightsBytes, Boolean(relaxed), external);
}

export default load;
