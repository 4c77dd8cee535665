//===- WeightCopies.cpp - Finds weights that each run copies --------------===//
//
// Packing is spelled in primitives, and those fold away if the weights are
// constant. Where they have not, a kernel without an anchor is left in front of
// the product:
//
//     %panels = nn.kernel(%w) { reshape, transpose }
//     %y = nn.kernel(%x, %panels) { matmul }
//
// Whether that is a fault depends on where %w comes from: attention has to pack
// its keys, which are new in each run.
//
//===----------------------------------------------------------------------===//

#include "compiler/inspect/WeightCopies.h"

#include "codegen/cpu/Config.h"
#include "compiler/Findings.h"
#include "dialects/nn/Rewriting.h"
#include "support/symbolic/Sample.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc {
namespace {

double leastCountOf(Value tensor) {
  Extent count = product(shapeOf(tensor));
  return Sample().withSmallest(count)(count);
}

/// The kernel that gives `tensor` without any anchor, or null.
KernelOp copierOf(Value tensor) {
  auto kernel = tensor.getDefiningOp<KernelOp>();
  return kernel && anchorsOf(kernel).empty() ? kernel : nullptr;
}

/// The operand that most of the elements of `op` come from, or null.
Value mainOperandOf(Operation *op) {
  auto largest = llvm::max_element(op->getOperands(), [](Value a, Value b) {
    return leastCountOf(a) < leastCountOf(b);
  });
  return op->getNumOperands() == 0 ? nullptr : *largest;
}

/// The tensor in memory that `value` is a view or an elementwise function of.
/// `value` may lie inside a kernel. Null if there is none.
Value storageOf(Value value) {
  while (value) {
    Operation *op = value.getDefiningOp();
    auto kernel = dyn_cast<KernelOp>(value.getParentBlock()->getParentOp());
    if (kernel && !op)
      value = kernel->getOperand(cast<BlockArgument>(value).getArgNumber());
    else if (kernel)
      value = isAnchor(op) ? nullptr : mainOperandOf(op);
    else if (op && isView(op))
      value = op->getOperand(0);
    else
      break;
  }
  return value;
}

/// What `tensor` is a copy of, through any number of kernels and branches. Of
/// an If's branches, the first stands for both.
Value originOf(Value tensor) {
  Value source;
  if (KernelOp copier = copierOf(tensor))
    source = mainOperandOf(copier);
  else if (auto branch = tensor.getDefiningOp<IfOp>())
    source = branch.getThenRegion().front().getTerminator()->getOperand(
        cast<OpResult>(tensor).getResultNumber());
  return source ? originOf(storageOf(source)) : tensor;
}

/// Whether `copier` does the same on each trip of the loop around it.
bool isLoopInvariant(KernelOp copier) {
  auto loop = copier->getParentOfType<LoopOp>();
  if (!loop)
    return false;
  Shape symbols;
  collectSymbols(copier, symbols);
  return !llvm::is_contained(symbols, loop.getCounter()) &&
         llvm::all_of(copier->getOperands(), [&](Value operand) {
           return !loop.getRegion().isAncestor(operand.getParentRegion());
         });
}

/// Whether `origin` is an input of the model that serves `product` as weights.
/// One matrix of a batch is more likely a head's keys, unless a loop reuses it.
bool areInputWeights(Value origin, Operation *product) {
  auto type = cast<RankedTensorType>(origin.getType());
  return isa<BlockArgument>(origin) && type.hasStaticShape() &&
         isa<func::FuncOp>(origin.getParentBlock()->getParentOp()) &&
         (type.getRank() == 2 || product->getParentOfType<LoopOp>());
}

void examineCopier(Operation *product, KernelOp copier) {
  StringRef when = copier->getParentOfType<LoopOp>() ? "on each trip of a loop"
                                                     : "on each run";
  auto warn = [&](StringRef cause, StringRef remedy) {
    report(product->getLoc(), Problem::SlowPath, remedy)
        << "a kernel packs its weights anew " << when << ", because " << cause;
  };
  Value origin = originOf(copier->getResult(0));
  bool isConstant = origin.getDefiningOp<ConstantOp>();
  bool multiplies = llvm::any_of(
      copier.getOps<MapOp>(), [](MapOp map) { return map.getFn() == Fn::Mul; });
  if (isLoopInvariant(copier))
    warn("they are computed inside the loop",
         "They are the same on each trip: compute them before the loop.");
  else if (isConstant && multiplies)
    warn("they are scaled at run time",
         "Scale the product's input or result instead. A squeeze-and-excite "
         "gate needs nothing: onnxc scales the weights where they are fewer.");
  else if (isConstant)
    warn("they are selected or padded at run time",
         "Give each choice of weights a product of its own, or pin the extents "
         "that they depend on with --dim.");
  else if (isa<ConvOp>(product) || areInputWeights(origin, product))
    warn("they are not constant",
         "If they never change, export them as initializers.");
}

/// A CPU's product may itself copy weights, to its scratch memory.
void examineStaging(Operation *product, KernelOp kernel, size_t stage) {
  using enum cpu::StagingKind;
  for (VariantAttr variant : variantsOf(kernel)) {
    auto config = dyn_cast<cpu::ConfigAttr>(variant.getConfigs()[stage]);
    if (!config || config.getStaging() == None)
      continue;
    if (config.getStaging() == Expand)
      report(product->getLoc(), Problem::SlowPath,
             "Where speed on many rows matters more than size, keep the "
             "weights in float32, or use --quantize int8 or dynamic.")
          << "its kernel expands compressed weights into scratch memory on "
             "each run";
    else
      report(product->getLoc(), Problem::SlowPath,
             "Nothing on this CPU, where the copy pays. One with dot-product "
             "instructions reads the weights in place: name it with --cpu.")
          << "its kernel copies the weights into another form on each run";
  }
}

} // namespace

bool isSmall(Operation *op) {
  constexpr int64_t kFewElements = 4096;
  return llvm::all_of(
      llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()),
      [](Type type) {
        return provesLessEqual(product(shapeOf(type)), kFewElements);
      });
}

void reportWeightCopies(ModuleOp module) {
  module.walk([&](KernelOp kernel) {
    for (auto [stage, anchor] : llvm::enumerate(anchorsOf(kernel))) {
      if (!isa<MatmulOp, ConvOp>(anchor) || isSmall(anchor))
        continue;
      Value weights = storageOf(anchor->getOperand(1));
      if (KernelOp copier = weights ? copierOf(weights) : nullptr)
        examineCopier(anchor, copier);
      examineStaging(anchor, kernel, stage);
    }
  });
}

} // namespace onnxc
