// Moves tensors into and out of the WebAssembly's memory.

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
