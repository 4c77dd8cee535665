// The descriptor, the onnxc_model of onnxc_abi.h, where a pointer has four bytes.

/** A run or a load that the compiled code refused. `status` is its onnxc_status. */
export class ModelError extends Error {
  constructor(message, status, options) {
    super(message, options);
    this.name = "ModelError";
    this.status = status;
  }
}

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
