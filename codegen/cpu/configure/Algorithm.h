//===- Algorithm.h - Candidates, and what they cost -------------*- C++ -*-===//
//
// Each algorithm lists the configurations in which it can compute an op, and
// estimates their time. It is asked twice. Before fusion, cpu-pack-weights
// picks one candidate and applies it, which fixes the layout of the weights.
// After fusion, cpu-configure picks among the candidates that read that layout:
// once for each CPU level, and again for small values of dynamic extents.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_CPU_CONFIGURE_ALGORITHM_H
#define ONNXC_CODEGEN_CPU_CONFIGURE_ALGORITHM_H

#include "codegen/cpu/Config.h"
#include "codegen/schedule/Candidates.h"
#include "codegen/target/Target.h"

namespace onnxc::cpu {

using symbolic::Extent;
using symbolic::Sample;

/// The fields of a ConfigAttr that an algorithm chooses; see Config.td.
struct Choices {
  AlgorithmKind algorithm;
  int64_t axis = 0, rows = 1, columns = 1;
  llvm::StringRef microkernel = "";
  nn::PackingAttr packing = nullptr;
  StagingKind staging = StagingKind::None;
  int64_t block = 1, parts = 1;
  bool prefetch = false;
};

/// An op, and the CPU that it is to run on.
struct Workload {
  ConfigAttr configure(const Choices &choices) const;

  /// An anchor, a kernel without any, or a routine.
  mlir::Operation *op;
  const Target &target;
  /// The target's index among the module's levels.
  int64_t level = 0;
  /// Whether to use scalar loops with no tiles, as -O0 does.
  bool plain = false;
  /// Whether the op's kernel has further anchors.
  bool isChained = false;
  /// Before fusion it stands in front of the op, and afterwards it is null.
  nn::Builder *builder = nullptr;
  bool mayUseWinograd = true;
};

using Algorithm = schedule::Algorithm<ConfigAttr>;

/// Each is null if the algorithm does not serve the workload.
std::unique_ptr<Algorithm> createDirect(const Workload &workload);
std::unique_ptr<Algorithm> createIm2col(const Workload &workload);
std::unique_ptr<Algorithm> createWinograd(const Workload &workload);
std::unique_ptr<Algorithm> createIntegerWinograd(const Workload &workload);
std::unique_ptr<Algorithm> createDotProducts(const Workload &workload);
std::unique_ptr<Algorithm> createBlockwise(const Workload &workload);
std::unique_ptr<Algorithm> createAttention(const Workload &workload);
std::unique_ptr<Algorithm> createSlidingWindow(const Workload &workload);
std::unique_ptr<Algorithm> createThinConv(const Workload &workload);
std::unique_ptr<Algorithm> createRowPasses(const Workload &workload);
std::unique_ptr<Algorithm> createReduction(const Workload &workload);
std::unique_ptr<Algorithm> createElementwise(const Workload &workload);

/// The candidates of all those algorithms.
class Candidates : public schedule::Candidates<ConfigAttr> {
public:
  /// Unless `forced` is negative, only that candidate is kept.
  Candidates(const Workload &workload, int64_t forced);
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_CONFIGURE_ALGORITHM_H
