//===- Config.td - Every choice about a GPU kernel ---------*- tablegen -*-===//

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

def Gpu_Dialect : Dialect {
  let name = "gpu";
  let cppNamespace = "::onnxc::gpu";
  let summary = "The configurations of GPU kernels";
  let useDefaultAttributePrinterParser = 1;
}

class Gpu_Enum<string name, string summary, list<list<string>> cases>
    : I32EnumAttr<name, summary, !foreach(i, !range(cases),
                  I32EnumAttrCase<cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::onnxc::gpu";
  let genSpecializedAttr = 0;
}

// Each has a generator: see kernels/Generators.h.
def Gpu_Algorithm : Gpu_Enum<"AlgorithmKind", "an algorithm", [
  // A block computes a tile of the result.
  ["Tiles", "tiles"], ["Attention", "attention"],
  // A team of threads computes a result, or a row of them.
  ["DotProducts", "dot_products"], ["Reduce", "reduce"], ["Rows", "rows"],
  ["Scatter", "scatter"],
  // Each thread works alone.
  ["Window", "window"], ["Elementwise", "elementwise"], ["Routine", "routine"]]>;

// See kernels/Multipliers.h. `mma` rounds f32 operands to tf32.
def Gpu_Multiplier : Gpu_Enum<"MultiplierKind", "an instruction that multiplies", [
  ["Fma", "fma"], ["Mma", "mma"], ["Wgmma", "wgmma"]]>;

class Gpu_Number<int default> : DefaultValuedParameter<"int64_t", !cast<string>(default)>;

def Gpu_ConfigAttr : AttrDef<Gpu_Dialect, "Config"> {
  let mnemonic = "config";
  let summary = "How a kernel is computed";
  let description = [{
    A large product of halves on an A100 gets, among other fields:

        #gpu.config<algorithm = tiles, multiplier = mma, rows = 128, columns = 128,
                    depth = 64, warp_rows = 64, warp_columns = 64, stages = 4>

    For tiles, and as far as they apply for attention, whose rows are queries and
    whose columns are keys:

    - `multiplier`: the instruction that multiplies.
    - `rows`, `columns`: the tile of the result that one block computes.
    - `depth`: how far along the depth (K) one step of its main loop goes.
    - `warp_rows`, `warp_columns`: with `mma`, one warp's part of the tile.
    - `slices`: how many warps share that part, each with a slice of every step.
    - `stages`: how many steps' operands have a buffer in shared memory.
    - `lookahead`: how many steps before its use the copy of an operand starts.
    - `resident_blocks`: if not 0, registers are limited so that this many blocks
      fit a multiprocessor.
    - `split`: how many blocks share the depth (split-K), or the keys. They leave
      partial results in scratch memory, which a second launch combines.
    - `expands`: whether a first launch expands compressed weights into scratch
      memory. Otherwise each block expands its tiles as it copies them.

    For teams (see kernels/Team.h):

    - `team`: how many threads work on one item.
    - `interleave`: how many teams take turns among neighbouring threads.
    - `columns`: how many neighbouring dot products are one item.

    For windows:

    - `run`: how many neighbouring pixels of the result one thread computes.
    - `window_loops`: how many leading axes of the window are loops. The others
      are unrolled.

    For elementwise work:

    - `thread_axis`: if not -1, neighbouring threads step along this axis of the
      result, and not along the last.

    For all:

    - `width`: how many adjacent elements a thread takes as one vector.
    - `unroll`: how many vectors it loads before it uses the first.
    - `fast_math`: whether to use the approximations of kernels/RelaxMath.cpp.

    The three anchors of spelled-out attention all have the same configuration.
    The second launch of split attention is made of teams.
  }];
  let parameters = (ins
    "AlgorithmKind":$algorithm,
    DefaultValuedParameter<"MultiplierKind", "MultiplierKind::Fma">:$multiplier,
    Gpu_Number<1>:$rows,
    Gpu_Number<1>:$columns,
    Gpu_Number<1>:$depth,
    Gpu_Number<1>:$warp_rows,
    Gpu_Number<1>:$warp_columns,
    Gpu_Number<1>:$slices,
    Gpu_Number<1>:$stages,
    Gpu_Number<1>:$lookahead,
    Gpu_Number<0>:$resident_blocks,
    Gpu_Number<1>:$split,
    DefaultValuedParameter<"bool", "false">:$expands,
    Gpu_Number<1>:$team,
    Gpu_Number<1>:$interleave,
    Gpu_Number<1>:$run,
    Gpu_Number<0>:$window_loops,
    Gpu_Number<-1>:$thread_axis,
    Gpu_Number<1>:$width,
    Gpu_Number<1>:$unroll,
    DefaultValuedParameter<"bool", "false">:$fast_math);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    bool takesTwoLaunches() const { return getSplit() > 1 || getExpands(); }
  }];
}
