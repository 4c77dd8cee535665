// Runs a model's WebAssembly through its descriptor, the onnxc_model of onnxc_abi.h.
// NAME, WASM_URL and WEIGHTS_URL are defined before this text.

/** A run or a load that the compiled code refused. `status` is its onnxc_status. */
export class ModelError extends Error {
  constructor(message, status, options) {
    super(message, options);
    this.name = "ModelError";
    this.status = status;
  }
}

//------------------------------------------------------------------------------
// The ABI, where a pointer has four bytes
//------------------------------------------------------------------------------

// The offset of each field, and the SIZE of the whole.
const MODEL = {
  inputCount: 4, outputCount: 8, dimCount: 12, inputs: 20, outputs: 24, dims: 28, run: 32,
  workspaceBytes: 36, outputShape: 40, freeTensor: 44, brokenRule: 56, metadata: 60,
  metadataCount: 64,
};
const TENSOR_INFO = { name: 0, shape: 4, dims: 8, type: 12, rank: 16, flags: 20, partner: 24, SIZE: 28 };
const DIM_INFO = { min: 0, max: 8, name: 16, SIZE: 24 };
const CONTEXT = { weights: 16, weightsBytes: 20, seed: 32, SIZE: 96 };
const TENSOR = { shape: 0, type: 96, rank: 100, data: 104, SIZE: 112 };
const STRING = { data: 0, length: 4, SIZE: 8 };

const MAX_RANK = 12, NO_SIZE = -1;
const OK = 0, BAD_EXTENT = 1, NO_MEMORY = 4;
const TYPE_NONE = 0, TYPE_INT64 = 7, TYPE_STRING = 8, TYPE_SEQUENCE = 1000, TYPE_MAP = 1001;
const BOXED = 1, SEQUENCE = 2, OPTIONAL = 4, MAP = 8, STRING_KEYS = 16;

// By ONNX's numbers. Floats that JavaScript lacks go as their bits, and types of a few bits packed.
const ELEMENTS = new Map([
  [1, "float32", Float32Array], [2, "uint8", Uint8Array], [3, "int8", Int8Array],
  [4, "uint16", Uint16Array], [5, "int16", Int16Array], [6, "int32", Int32Array],
  [7, "int64", BigInt64Array], [8, "string", Array], [9, "bool", Uint8Array],
  [10, "float16", Uint16Array], [11, "float64", Float64Array], [12, "uint32", Uint32Array],
  [13, "uint64", BigUint64Array], [16, "bfloat16", Uint16Array],
  [17, "float8e4m3fn", Uint8Array], [18, "float8e4m3fnuz", Uint8Array],
  [19, "float8e5m2", Uint8Array], [20, "float8e5m2fnuz", Uint8Array],
  [21, "uint4", Uint8Array, 4], [22, "int4", Uint8Array, 4], [23, "float4e2m1", Uint8Array, 4],
  [24, "float8e8m0", Uint8Array], [25, "uint2", Uint8Array, 2], [26, "int2", Uint8Array, 2],
  [27, "float6e2m3", Uint8Array, 6], [28, "float6e3m2", Uint8Array, 6],
].map(([number, name, Data, bits]) => [number, { number, name, Data, bits }]));

const product = (dims) => dims.reduce((a, b) => a * b, 1);
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const quote = JSON.stringify;

/** The length of a tensor's `data`, and the bytes that each item of it takes in memory. */
const lengthOf = ({ bits }, dims) => Math.ceil((product(dims) * (bits ?? 8)) / 8);
const widthOf = ({ Data }) => Data.BYTES_PER_ELEMENT ?? STRING.SIZE;

//------------------------------------------------------------------------------
// The module's memory
//------------------------------------------------------------------------------

const encoder = new TextEncoder(), decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** The memory moves when it grows, so no view of it is kept across an allocation. */
class Heap {
  #exports;
  #fields;
  #borrowed = [];

  constructor(exports) {
    this.#exports = exports;
  }

  get fields() {
    const { buffer } = this.#exports.memory;
    return this.#fields?.buffer === buffer ? this.#fields : (this.#fields = new DataView(buffer));
  }
  view(Data, address, length) {
    return new Data(this.#exports.memory.buffer, address, length);
  }
  int(address) {
    return this.fields.getInt32(address, true);
  }
  pointer(address) {
    return this.fields.getUint32(address, true);
  }
  set(address, word) {
    this.fields.setUint32(address, word, true);
  }
  extents(address, count) {
    return times(count, (i) => Number(this.fields.getBigInt64(address + 8 * i, true)));
  }
  setExtents(address, extents) {
    extents.forEach((extent, i) => this.fields.setBigInt64(address + 8 * i, BigInt(extent), true));
  }
  /** Without a length, it ends at a terminator. */
  text(address, length) {
    length ??= this.view(Uint8Array, address).indexOf(0);
    return decoder.decode(this.view(Uint8Array, address, length));
  }

  allocate(bytes) {
    const address = bytes < 2 ** 32 ? this.#exports.malloc(bytes) >>> 0 : 0;
    if (!address) throw new ModelError(`out of memory: ${bytes} more bytes are needed`, NO_MEMORY);
    return address;
  }
  free(address) {
    this.#exports.free(address);
  }
  /** Memory that lasts until `giveBack`. */
  borrow(bytes) {
    const address = this.allocate(bytes);
    this.#borrowed.push(address);
    return address;
  }
  borrowZeros(bytes) {
    const address = this.borrow(bytes);
    this.view(Uint8Array, address, bytes).fill(0);
    return address;
  }
  giveBack() {
    while (this.#borrowed.length) this.free(this.#borrowed.pop());
  }

  /** Returns the address of a borrowed copy of a tensor's data. */
  write(element, data) {
    const address = this.borrow(data.length * widthOf(element));
    if (element.number !== TYPE_STRING) {
      this.view(element.Data, address, data.length).set(data);
      return address;
    }
    const texts = data.map((text) => encoder.encode(text));
    let next = this.borrow(texts.reduce((bytes, text) => bytes + text.length, 0));
    texts.forEach((text, i) => {
      this.view(Uint8Array, next, text.length).set(text);
      this.set(address + i * STRING.SIZE + STRING.data, next);
      this.set(address + i * STRING.SIZE + STRING.length, text.length);
      next += text.length;
    });
    return address;
  }
  /** A tensor whose numbers are a view of the memory. */
  look(element, address, dims) {
    const length = lengthOf(element, dims);
    if (element.number !== TYPE_STRING) return { data: this.view(element.Data, address, length), dims };
    const at = (i, field) => this.pointer(address + i * STRING.SIZE + field);
    return { data: times(length, (i) => this.text(at(i, STRING.data), at(i, STRING.length))), dims };
  }

  /** Fills the onnxc_tensor at `box` with a tensor, an array of them, a Map or null. */
  box(box, port, value, element = port.element) {
    let type = TYPE_NONE, dims = [], data = 0;
    if (value instanceof Map) {
      [type, data] = [TYPE_MAP, this.borrow(2 * TENSOR.SIZE)];
      const column = (items) => ({ data: [...items], dims: [value.size] });
      this.box(data, port, column(value.keys()), port.keys);
      this.box(data + TENSOR.SIZE, port, column(value.values()));
    } else if (Array.isArray(value)) {
      [type, dims, data] = [TYPE_SEQUENCE, [value.length], this.borrow(value.length * TENSOR.SIZE)];
      value.forEach((item, i) => this.box(data + i * TENSOR.SIZE, port, item));
    } else if (value) {
      [type, dims, data] = [element.number, value.dims, this.write(element, value.data)];
    }
    if (dims.length > MAX_RANK) throw new RangeError(`${port} has more than ${MAX_RANK} axes`);
    this.setExtents(box + TENSOR.shape, dims);
    this.set(box + TENSOR.type, type);
    this.set(box + TENSOR.rank, dims.length);
    this.set(box + TENSOR.data, data);
    return box;
  }
  /** The reverse, which gives each tensor's view to `take`. No output is a map. */
  unbox(box, take) {
    const type = this.int(box + TENSOR.type), data = this.pointer(box + TENSOR.data);
    if (type === TYPE_NONE) return null;
    const dims = this.extents(box + TENSOR.shape, this.int(box + TENSOR.rank));
    if (type === TYPE_SEQUENCE) return times(dims[0], (i) => this.unbox(data + i * TENSOR.SIZE, take));
    return take(this.look(ELEMENTS.get(type), data, dims));
  }
}

const copyOf = ({ data, dims }) => ({ data: data.slice(), dims });

//------------------------------------------------------------------------------
// Inputs and outputs
//------------------------------------------------------------------------------

/** An input or output. An extent in `shape` is a number, or one of the model's dims, or null. */
class Port {
  constructor(heap, info, kind, dims) {
    const rank = heap.int(info + TENSOR_INFO.rank), axes = heap.pointer(info + TENSOR_INFO.dims);
    const extentOf = (size, axis) => (size >= 0 ? size : (dims[heap.int(axes + 4 * axis)] ?? null));
    this.kind = kind;
    this.name = heap.text(heap.pointer(info + TENSOR_INFO.name));
    this.element = ELEMENTS.get(heap.int(info + TENSOR_INFO.type));
    this.shape = rank < 0 ? null : heap.extents(heap.pointer(info + TENSOR_INFO.shape), rank).map(extentOf);
    this.flags = heap.int(info + TENSOR_INFO.flags);
    this.keys = ELEMENTS.get(this.flags & STRING_KEYS ? TYPE_STRING : TYPE_INT64);
    this.partner = heap.int(info + TENSOR_INFO.partner);
  }

  toString() {
    return `${this.kind} ${quote(this.name)}`;
  }
  describe() {
    const dims = this.shape?.map((extent) => extent?.name ?? extent) ?? null;
    return { name: this.name, type: this.element.name, dims };
  }

  /** `value` in the form that Heap takes. The sizes that it gives to dims go into `sizes`. */
  check(value, sizes) {
    if (value === undefined || value === null) {
      if (this.flags & OPTIONAL) return null;
      throw new TypeError(`${this} is missing`);
    }
    if (this.flags & MAP) {
      if (!(value instanceof Map)) throw new TypeError(`${this} must be a Map`);
      const values = this.#convert([...value.values()]);
      const keys = this.#convert([...value.keys()], this.keys);
      return new Map(times(value.size, (i) => [keys[i], values[i]]));
    }
    if (!(this.flags & SEQUENCE)) return this.#checkTensor(value, sizes);
    if (!Array.isArray(value)) throw new TypeError(`${this} must be an array of tensors`);
    return Array.from(value, (item) => this.#checkTensor(item, sizes));
  }

  #checkTensor(tensor, sizes) {
    const given = tensor?.dims ?? (this.shape?.every(Number.isInteger) ? this.shape : null);
    if (!tensor?.data || typeof given?.length !== "number") throw new TypeError(`${this} must be { data, dims }`);
    const dims = Array.from(given, Number), data = this.#convert(tensor.data);
    if (!dims.every((size) => Number.isSafeInteger(size) && size >= 0))
      throw new RangeError(`${this} has dims [${dims}], which must be whole and not negative`);
    this.matchShape(dims, sizes);
    const length = lengthOf(this.element, dims);
    if (data.length !== length)
      throw new RangeError(`${this} has dims [${dims}], so its data must have the length ${length}, not ${data.length}`);
    return { data, dims };
  }

  /** A typed array must have the right type. A plain one is converted, if no integer changes. */
  #convert(data, { name, Data } = this.element) {
    const given = data[Symbol.toStringTag]?.replace("Clamped", "");
    if (given === Data.name) return data;
    if (!Array.isArray(data) || (name.includes("float") && !Data.name.startsWith("Float")))
      throw new TypeError(`${this} holds ${name}, so its data must be of the type ${Data.name}, not ${given ?? data.constructor?.name}`);
    const isNumeric = (item) => ["number", "bigint", "boolean"].includes(typeof item);
    const refuse = (item) => {
      throw new TypeError(`${this} holds ${name}, which ${item} is not`);
    };
    if (Data === Array) return Array.from(data, (item) => (typeof item === "string" ? item : refuse(item)));
    if (name.startsWith("float")) return Data.from(data, (item) => (isNumeric(item) ? Number(item) : refuse(item)));
    const convert = Data.name.startsWith("Big") ? BigInt : Number;
    const result = Data.from(data, (item) => (isNumeric(item) && Number.isInteger(Number(item)) ? convert(item) : refuse(item)));
    data.forEach((item, i) => result[i] == item || refuse(item));
    return result;
  }

  /** `sizes` maps each dim so far to its size, and to the axis that gave it. */
  matchShape(dims, sizes) {
    const refuse = (why) => {
      throw new RangeError(`${this} has dims [${dims}], but ${why}`);
    };
    const fits = (extent, axis) => typeof extent !== "number" || extent === dims[axis];
    if (this.shape && (dims.length !== this.shape.length || !this.shape.every(fits)))
      refuse(`the model takes [${this.describe().dims.map((extent) => extent ?? "?")}]`);
    this.shape?.forEach((dim, axis) => {
      if (dim?.name === undefined) return;
      const must = `its axis ${axis} (${dim.name}) must be`, earlier = sizes.get(dim);
      if (dims[axis] < dim.min || dims[axis] > dim.max) refuse(`${must} from ${dim.min} to ${dim.max}`);
      if (!earlier) sizes.set(dim, { size: dims[axis], port: this, axis });
      else if (earlier.size !== dims[axis]) refuse(`${must} ${earlier.size}, like axis ${earlier.axis} of ${earlier.port}`);
    });
  }
}

/** The one buffer of a --state pair. It is laid out with each growing axis at its bound. */
class State {
  /** Of what it holds: null before the first run, and LOST after one that failed. */
  dims = null;
  address = 0;
  static LOST = Symbol();
  #layout = [];

  constructor(heap, input, output) {
    Object.assign(this, { heap, input, output });
  }

  reset() {
    this.heap.free(this.address);
    [this.dims, this.address] = [null, 0];
  }

  /** Takes the tensor's values, or zeros if it has no data. */
  fill({ data, dims }) {
    const { element, shape } = this.input;
    this.reset();
    this.dims = State.LOST;
    this.#layout = shape.map((dim, axis) => (dim?.max && dim !== this.output.shape[axis] ? dim.max : dims[axis]));
    this.address = this.heap.allocate(product(this.#layout) * widthOf(element));
    this.dims = dims;
    this.#forEachRow((row, start) => {
      if (data) row.set(data.subarray(start, start + row.length));
      else row.fill(element.Data.name.startsWith("Big") ? 0n : 0);
    });
  }

  read() {
    const data = new this.input.element.Data(product(this.dims));
    this.#forEachRow((row, start) => data.set(row, start));
    return { data, dims: [...this.dims] };
  }

  /** Calls `visit` with a view of each run of adjacent elements, and its place in a dense tensor. */
  #forEachRow(visit) {
    const { dims } = this, layout = this.#layout, { element } = this.input;
    const walk = (axis, position, start) => {
      if (dims.every((size, i) => i <= axis || size === layout[i])) {
        const address = this.address + position * widthOf(element);
        return visit(this.heap.view(element.Data, address, product(dims.slice(axis))), start);
      }
      const [step, denseStep] = [layout, dims].map((shape) => product(shape.slice(axis + 1)));
      for (let i = 0; i < dims[axis]; ++i) walk(axis + 1, position + i * step, start + i * denseStep);
    };
    walk(0, 0, 0);
  }
}

//------------------------------------------------------------------------------
// The model
//------------------------------------------------------------------------------

class Model {
  #exports; #heap; #descriptor; #context; #dims; #inputs; #outputs; #states; #operators;

  constructor(exports, weights, relaxedSimd, operators) {
    const heap = new Heap(exports), model = exports[`${NAME}_model`]() >>> 0;
    const list = (first, count, size, read) =>
      times(heap.int(model + count), (i) => read(heap.pointer(model + first) + i * size));
    const ports = (kind, first, count) =>
      list(first, count, TENSOR_INFO.SIZE, (info) => new Port(heap, info, kind, this.#dims));
    [this.#exports, this.#heap, this.#descriptor, this.#operators] = [exports, heap, model, operators];
    operators.heap = heap;
    this.#dims = list(MODEL.dims, MODEL.dimCount, DIM_INFO.SIZE, (info) => {
      const [min, max] = heap.extents(info + DIM_INFO.min, 2);
      return { name: heap.text(heap.pointer(info + DIM_INFO.name)), min, max };
    });
    this.#inputs = ports("input", MODEL.inputs, MODEL.inputCount);
    this.#outputs = ports("output", MODEL.outputs, MODEL.outputCount);
    this.#states = this.#inputs.map((port) => port.partner >= 0 && new State(heap, port, this.#outputs[port.partner]));

    this.#context = heap.allocate(CONTEXT.SIZE);
    heap.view(Uint8Array, this.#context, CONTEXT.SIZE).fill(0);
    if (weights) {
      const address = heap.allocate(weights.length);
      heap.view(Uint8Array, address, weights.length).set(weights);
      heap.set(this.#context + CONTEXT.weights, address);
      heap.set(this.#context + CONTEXT.weightsBytes, weights.length);
    }
    exports.onnxc_set_entropy(BigInt(Math.floor(Math.random() * 2 ** 53)));

    const pairAt = (pair) => heap.look(ELEMENTS.get(TYPE_STRING), pair, [2]).data;
    this.metadata = Object.fromEntries(list(MODEL.metadata, MODEL.metadataCount, 2 * STRING.SIZE, pairAt));
    this.inputs = this.#inputs.map((port) => port.describe());
    this.outputs = this.#outputs.map((port) => port.describe());
    this.relaxedSimd = relaxedSimd;
  }

  run(inputs = {}, { seed, outputs } = {}) {
    checkNames(Object.keys(inputs), this.#inputs, "input");
    checkNames(outputs ?? [], this.#outputs, "output");
    const sizes = new Map(), values = this.#checkInputs(inputs, sizes);
    const extents = this.#dims.map((dim) => sizes.get(dim)?.size ?? dim.min);
    // A context's 0 means that there is no seed, so the seed 0 goes as another number.
    const word = seed === undefined ? 0n : BigInt.asUintN(64, BigInt(seed)) || 1n << 63n;
    this.#heap.fields.setBigUint64(this.#context + CONTEXT.seed, word, true);
    try {
      return this.#run(values, extents, outputs);
    } finally {
      this.#heap.giveBack();
    }
  }

  reset() {
    for (const state of this.#states) if (state) state.reset();
  }

  /** Calls a function of the descriptor. */
  #call(field, ...values) {
    return this.#exports.__indirect_function_table.get(this.#heap.pointer(this.#descriptor + field))(...values);
  }

  /** A state that is left out has no value, but keeps its dims. */
  #checkInputs(inputs, sizes) {
    return this.#inputs.map((port, i) => {
      const value = Object.hasOwn(inputs, port.name) ? inputs[port.name] : undefined, state = this.#states[i];
      if (!state || value) return port.check(value, sizes);
      if (state.dims === State.LOST) throw new TypeError(`a run has failed: give ${port} again, or call reset()`);
      if (state.dims) port.matchShape(state.dims, sizes);
      return undefined;
    });
  }

  #run(values, extents, wanted) {
    const heap = this.#heap, dims = heap.borrow(8 * extents.length);
    heap.setExtents(dims, extents);
    if (this.#call(MODEL.workspaceBytes, dims, 1) === NO_SIZE) throw this.#refusal(dims, extents);
    const shapes = this.#outputs.map((port, i) => !(port.flags & BOXED) && this.#outputShape(dims, i));
    const sources = values.map((value, i) => this.#placeInput(i, value, extents));
    const targets = this.#outputs.map((port, i) => {
      if (port.partner >= 0) return sources[port.partner];
      if (port.flags & BOXED) return heap.borrowZeros(TENSOR.SIZE);
      return heap.borrow(lengthOf(port.element, shapes[i]) * widthOf(port.element));
    });
    const tensors = heap.write(ELEMENTS.get(12), [...sources, ...targets]);

    const status = this.#call(MODEL.run, this.#context, dims, tensors);
    for (const state of this.#states) if (state) state.dims = status === OK ? shapes[state.input.partner] : State.LOST;
    if (status !== OK) throw this.#error(status);
    try {
      const entry = (port, i) => (wanted?.includes(port.name) ?? true) ? [[port.name, this.#result(port, targets[i], shapes[i])]] : [];
      return Object.fromEntries(this.#outputs.flatMap(entry));
    } finally {
      this.#outputs.forEach((port, i) => port.flags & BOXED && this.#call(MODEL.freeTensor, this.#context, targets[i]));
    }
  }

  #outputShape(dims, index) {
    const rank = this.#outputs[index].shape.length, shape = this.#heap.borrow(8 * rank);
    const status = this.#call(MODEL.outputShape, dims, index, shape);
    if (status !== OK) throw this.#error(status);
    return this.#heap.extents(shape, rank);
  }

  #placeInput(index, value, extents) {
    const heap = this.#heap, port = this.#inputs[index], state = this.#states[index];
    if (port.flags & BOXED) return heap.box(heap.borrow(TENSOR.SIZE), port, value);
    if (!state) return heap.write(port.element, value.data);
    if (value || !state.dims)
      state.fill(value ?? { dims: port.shape.map((extent) => extents[this.#dims.indexOf(extent)] ?? extent) });
    return state.address;
  }

  #result(port, address, shape) {
    if (port.partner >= 0) return this.#states[port.partner].read();
    if (port.flags & BOXED) return this.#heap.unbox(address, copyOf);
    return copyOf(this.#heap.look(port.element, address, shape));
  }

  /** For extents that are within their bounds, but break a rule or make a size overflow. */
  #refusal(dims, extents) {
    const heap = this.#heap, concerned = heap.borrowZeros(extents.length);
    const rule = heap.pointer(this.#descriptor + MODEL.brokenRule) && this.#call(MODEL.brokenRule, dims, concerned) >>> 0;
    const sizes = this.#dims.map((dim, i) => `${dim.name}=${extents[i]}`);
    const listed = sizes.filter((_, i) => !rule || heap.fields.getUint8(concerned + i)).join(", ");
    return new ModelError(`the model cannot take ${listed}: ${rule ? heap.text(rule) : "a size would pass 2 GiB"}`, BAD_EXTENT);
  }

  #error(status) {
    const text = this.#heap.text(this.#exports.onnxc_describe_status(status) >>> 0);
    return new ModelError(text, status, this.#operators.takeFailure());
  }
}

function checkNames(names, ports, kind) {
  for (const name of names)
    if (!ports.some((port) => port.name === name))
      throw new TypeError(`there is no ${kind} ${quote(name)}; the model has ${ports.map((port) => quote(port.name)).join(", ")}`);
}

/** The user's functions for --extern-op, as the module imports them. */
class Operators {
  heap;
  #failure;

  constructor(module, functions) {
    const entries = WebAssembly.Module.imports(module).map(({ name }) => {
      if (typeof functions[name] !== "function") throw new TypeError(`load needs a function in operators.${name}`);
      return [name, (...values) => this.#call(functions[name], ...values.map((value) => value >>> 0))];
    });
    this.imports = { env: Object.fromEntries(entries) };
  }

  /** The options of an Error, with what a function has thrown as its cause. */
  takeFailure() {
    const failure = this.#failure;
    this.#failure = undefined;
    return failure;
  }

  #call(compute, inputs, inputCount, outputs, outputCount, attributes) {
    const views = (first, count) => times(count, (i) => this.heap.unbox(first + i * TENSOR.SIZE, (view) => view));
    try {
      compute(views(inputs, inputCount), views(outputs, outputCount), JSON.parse(this.heap.text(attributes)));
      return 0;
    } catch (cause) {
      this.#failure = { cause };
      return 1;
    }
  }
}

//------------------------------------------------------------------------------
// Loading
//------------------------------------------------------------------------------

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
