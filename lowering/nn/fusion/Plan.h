//===- Plan.h - Which kernel computes each op -------------------*- C++ -*-===//

#ifndef ONNXC_LOWERING_NN_FUSION_PLAN_H
#define ONNXC_LOWERING_NN_FUSION_PLAN_H

#include "dialects/nn/FusionPolicy.h"

#include <deque>

namespace onnxc::nn::fusion {

/// Bounds a kernel's code size, and the depth of any recursion over its ops.
constexpr int64_t kMostOps = 48;

/// The ops that will become one kernel.
struct Group {
  /// The last op. It gives the main result, and the kernel stands in its place.
  mlir::Operation *root;
  llvm::SmallVector<mlir::Operation *> members;
  /// Members whose results are stored too, because other kernels use them.
  llvm::SmallVector<mlir::Operation *> sideResults;
  int64_t anchors = 0;
  /// Roughly its number of ops, to compare with kMostOps.
  int64_t size = 0;
};

class Plan {
public:
  Plan(mlir::Operation *module, const FusionPolicy &policy, bool viewsOnly);

  /// Null if `op` has none, as yet.
  Group *groupOf(mlir::Operation *op) const { return groups.lookup(op); }
  bool isRoot(mlir::Operation *op) const {
    return groupOf(op) && groupOf(op)->root == op;
  }
  /// A new group of `members`, whose root is the last of them.
  Group &addGroup(llvm::ArrayRef<mlir::Operation *> members);
  void addMember(Group &group, mlir::Operation *op);
  /// Moves all members of `from` into `into`.
  void merge(Group &from, Group &into);

  /// The place of `op` in program order. A function's return comes last.
  size_t positionOf(mlir::Operation *op) const {
    return positions.lookup_or(op, ops.size());
  }

  const FusionPolicy &policy;
  /// Whether every op but a view is to have a kernel of its own.
  const bool viewsOnly;
  /// The graph's ops, in program order.
  const llvm::SmallVector<mlir::Operation *> ops;
  /// Ops that are in no group, because each kernel that uses them has a copy.
  llvm::DenseSet<mlir::Operation *> copied;

private:
  llvm::DenseMap<mlir::Operation *, size_t> positions;
  llvm::DenseMap<mlir::Operation *, Group *> groups;
  std::deque<Group> storage;
};

/// Whether a copy of `op` in each kernel is as good as its result in memory.
bool isFree(mlir::Operation *op);
bool isScalarConstant(mlir::Operation *op);
/// Whether this is what an insert or a scatter writes into. That must be an
/// input of its kernel.
bool isDestination(mlir::OpOperand &use);
/// Whether `op` turns bytes or 16-bit integers into floats.
bool dequantizesNarrow(mlir::Operation *op);

/// The steps of fusion, in their order; see Fuse.cpp.
void growEpilogues(Plan &plan);
void chainStages(Plan &plan);
void placeProducers(Plan &plan);
void outlineKernels(const Plan &plan);

} // namespace onnxc::nn::fusion

#endif // ONNXC_LOWERING_NN_FUSION_PLAN_H
