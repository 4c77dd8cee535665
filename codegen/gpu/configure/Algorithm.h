//===- Algorithm.h - Candidates, and what they cost -------------*- C++ -*-===//
//
// Each algorithm lists the configurations in which it can compute an op, and
// estimates their time. gpu-configure picks from that list for every kernel:
// once for each part of the range of its dynamic extents.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_GPU_CONFIGURE_ALGORITHM_H
#define ONNXC_CODEGEN_GPU_CONFIGURE_ALGORITHM_H

#include "codegen/gpu/Config.h"
#include "codegen/schedule/Candidates.h"

namespace onnxc::gpu {

using symbolic::Extent;
using symbolic::Sample;

/// The fields of a ConfigAttr that an algorithm chooses; see Config.td.
struct Choices {
  AlgorithmKind algorithm;
  MultiplierKind multiplier = MultiplierKind::Fma;
  int64_t rows = 1, columns = 1, depth = 1;
  int64_t warpRows = 1, warpColumns = 1, slices = 1;
  int64_t stages = 1, lookahead = 1, residentBlocks = 0, split = 1;
  bool expands = false;
  int64_t team = 1, interleave = 1;
  int64_t run = 1, windowLoops = 0;
  int64_t threadAxis = -1;
  int64_t width = 1, unroll = 1;
};

/// An op, and the GPU that it is to run on.
struct Workload {
  /// `source` is a kernel or a routine.
  Workload(mlir::Operation *source, const Gpu &gpu, bool tf32);

  ConfigAttr configure(const Choices &choices) const;
  /// The widest vector that divides `length` elements, and so leaves no tail.
  int64_t widthFor(const Extent &length) const {
    return std::gcd(widest, nn::commonFactor(length));
  }
  /// The size of such a vector, in the kernel's narrowest tensor.
  int64_t bytesOf(int64_t width) const { return width * narrowestBytes; }

  /// The source's anchors, or else the source itself; and the first of those.
  llvm::SmallVector<mlir::Operation *> stages;
  mlir::Operation *op;
  const Gpu &gpu;
  /// Whether products may round f32 operands to tf32.
  bool tf32;
  /// Whether to leave a product in one piece, as -O0 does.
  bool plain = false;

private:
  int64_t narrowestBytes, widest;
  bool fastMath;
};

using Algorithm = schedule::Algorithm<ConfigAttr>;

/// Each is null if the algorithm does not serve the workload.
std::unique_ptr<Algorithm> createTiles(const Workload &workload);
std::unique_ptr<Algorithm> createAttention(const Workload &workload);
std::unique_ptr<Algorithm> createDotProducts(const Workload &workload);
std::unique_ptr<Algorithm> createQuadDotProducts(const Workload &workload);
std::unique_ptr<Algorithm> createReduction(const Workload &workload);
std::unique_ptr<Algorithm> createRowPasses(const Workload &workload);
std::unique_ptr<Algorithm> createScatter(const Workload &workload);
std::unique_ptr<Algorithm> createSlidingWindow(const Workload &workload);
std::unique_ptr<Algorithm> createElementwise(const Workload &workload);
std::unique_ptr<Algorithm> createRoutine(const Workload &workload);

/// The candidates of all those algorithms, which refer to `workload`.
class Candidates : public schedule::Candidates<ConfigAttr> {
public:
  /// Unless `forced` is negative, only that candidate is kept.
  Candidates(const Workload &workload, int64_t forced);
};

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_CONFIGURE_ALGORITHM_H
