// Runs a model through its descriptor.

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
