//===- VerifyKernelIR.cpp - The closed list of ops and types --------------===//
//
// Every output form handles all that is listed here, once `expandMath` has run.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/KernelIR.h"
#include "dialects/cuda/Cuda.h"
#include "dialects/host/Host.h"
#include "dialects/schedule/Schedule.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

bool isListed(Operation *op) {
  static const llvm::StringSet<> kListed = [] {
    llvm::StringSet<> all;
    auto list = [&](StringRef dialect, StringRef names) {
      for (StringRef name : llvm::split(names, ' '))
        all.insert((dialect + "." + name).str());
    };
    list("builtin", "module");
    list("func", "func call return");
    list("scf", "for if while condition yield");
    list("arith", "constant select cmpi cmpf "
                  "addi subi muli divsi divui remsi remui andi ori xori "
                  "shli shrsi shrui minsi maxsi minui maxui "
                  "addf subf mulf divf remf negf maxnumf "
                  "extsi extui trunci extf truncf sitofp uitofp fptosi fptoui "
                  "index_cast index_castui bitcast");
    list("math", "fma absf sqrt floor ceil roundeven copysign powf "
                 "exp expm1 log log1p erf sin cos tan asin acos atan atan2 "
                 "sinh cosh tanh asinh acosh atanh");
    list("vector", "broadcast extract shuffle reduction from_elements");
    return all;
  }();
  return kListed.contains(op->getName().getStringRef()) ||
         isa_and_present<cuda::CudaDialect, kernel::KernelDialect,
                         host::HostDialect, schedule::ScheduleDialect>(
             op->getDialect());
}

bool isListed(Type type) {
  if (isa<kernel::PointerType>(type))
    return true;
  if (auto vector = dyn_cast<VectorType>(type)) {
    if (vector.getRank() != 1 || vector.isScalable())
      return false;
    type = vector.getElementType();
  }
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                              type.getIntOrFloatBitWidth());
  return type.isIndex() || type.isF16() || type.isF32() || type.isF64();
}

int64_t lanesOf(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getNumElements() : 0;
}

LogicalResult verifyAccess(Operation *op, Type data, Value offset, Value mask) {
  if (getElementTypeOrSelf(data).isInteger(1))
    return op->emitOpError("moves i1, which is a byte in memory");
  for (Value perLane : {offset, mask})
    if (perLane && lanesOf(perLane.getType()) &&
        lanesOf(perLane.getType()) != lanesOf(data))
      return op->emitOpError("has another number of offsets or mask bits than "
                             "of lanes");
  return success();
}

/// A GPU kernel calls nothing, and nothing else has its instructions.
LogicalResult verifyPlace(Operation *op) {
  auto function = op->getParentOfType<func::FuncOp>();
  bool isOnGpu = function && cuda::isKernel(function);
  if (!isOnGpu &&
      (isa<cuda::CudaDialect>(op->getDialect()) || isa<arith::MaxNumFOp>(op)))
    return op->emitOpError("is outside a GPU kernel");
  if (isOnGpu &&
      (isa<func::CallOp>(op) ||
       isa<host::HostDialect, schedule::ScheduleDialect>(op->getDialect())))
    return op->emitOpError("cannot be in a GPU kernel");
  return success();
}

/// Whether `op` is a listed op in a form that is not.
bool isOutOfForm(Operation *op) {
  if (auto extract = dyn_cast<vector::ExtractOp>(op))
    return extract.hasDynamicPosition();
  auto any = dyn_cast<vector::ReductionOp>(op);
  return any && (any.getKind() != vector::CombiningKind::OR || any.getAcc() ||
                 !any.getType().isInteger(1));
}

LogicalResult verifyOp(Operation *op) {
  if (!isListed(op) || isOutOfForm(op))
    return op->emitOpError("is not part of the kernel IR");
  if (failed(verifyPlace(op)))
    return failure();
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  for (Type type : types) {
    if (!isListed(type))
      return op->emitOpError() << "has the type " << type
                               << ", which is not part of the kernel IR";
    if (getElementTypeOrSelf(type).isF16() &&
        !isa<arith::BitcastOp, arith::ExtFOp, arith::TruncFOp,
             arith::ConstantOp>(op))
      return op->emitOpError("computes in f16, which can only be converted");
  }
  if (auto load = dyn_cast<kernel::LoadOp>(op))
    return verifyAccess(op, load.getType(), load.getOffset(), load.getMask());
  if (auto store = dyn_cast<kernel::StoreOp>(op))
    return verifyAccess(op, store.getValue().getType(), store.getOffset(),
                        store.getMask());
  if (isa<schedule::BufferOp>(op))
    return op->emitOpError("has no place yet: plan the memory first");
  return success();
}

} // namespace

LogicalResult verifyKernelIR(ModuleOp module) {
  WalkResult result = module.getBodyRegion().walk(
      [](Operation *op) -> WalkResult { return verifyOp(op); });
  return failure(result.wasInterrupted());
}

} // namespace onnxc::emit
