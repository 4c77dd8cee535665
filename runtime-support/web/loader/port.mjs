// Checks what the caller passes against the inputs of the model.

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
