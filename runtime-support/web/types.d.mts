/** Dense and row-major. */
export interface Tensor<Data> {
  data: Data;
  dims: number[];
}

/** `dims` may be left out where the model has fixed them all. */
export interface InputTensor<Data> {
  data: Data;
  dims?: readonly number[];
}

export interface TensorInfo {
  name: string;
  /** Such as "float32". */
  type: string;
  /** A dynamic extent is its name, or null if it has none. Without a rank, all is null. */
  dims: (number | string | null)[] | null;
}

export interface RunOptions {
  /** Of random operators; by default they draw new numbers in every run. */
  seed?: number | bigint;
}

export interface Model {
  run(inputs: Inputs, options?: RunOptions): Outputs;
  /** Copies only the named outputs out of the module's memory. */
  run<Name extends keyof Outputs>(
    inputs: Inputs,
    options: RunOptions & { outputs: readonly Name[] },
  ): Pick<Outputs, Name>;
  /** Forgets the states that the model has kept. */
  reset(): void;
  readonly inputs: TensorInfo[];
  readonly outputs: TensorInfo[];
  /** That of the ONNX file. */
  readonly metadata: Record<string, string>;
  /** Whether the code in use has relaxed SIMD. */
  readonly relaxedSimd: boolean;
}

/** A URL, a path in Node, a Response, a Blob or the bytes themselves. */
export type Source =
  | string
  | { href: string }
  | { arrayBuffer(): Promise<ArrayBuffer> }
  | ArrayBuffer
  | ArrayBufferView;

/** Stands for an operator of --extern-op, and fills the data of its outputs. */
export type Operator = (inputs: Tensor<any>[], outputs: Tensor<any>[], attributes: any) => void;

export interface LoadOptions {
  /** By default, these two are the files beside the module. */
  wasm?: Source | Promise<Source>;
  weights?: Source | Promise<Source>;
  /** With false, results have the same bits in every engine. */
  relaxedSimd?: boolean;
  operators?: Record<string, Operator>;
}

/** A run that the compiled code refused. */
export class ModelError extends Error {
  /** The onnxc_status. */
  readonly status: number;
}

export function load(options?: LoadOptions): Promise<Model>;
export default load;
