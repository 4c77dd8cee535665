// Keeps a state from one run to the next.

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
