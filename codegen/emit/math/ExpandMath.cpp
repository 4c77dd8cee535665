//===- ExpandMath.cpp - Leaves only what instructions or libm compute -----===//

#include "codegen/emit/KernelIR.h"
#include "codegen/emit/math/Approximations.h"
#include "codegen/emit/math/Dots.h"
#include "codegen/emit/math/Halves.h"
#include "codegen/target/Microcontroller.h"
#include "dialects/cuda/Cuda.h"
#include "dialects/host/Host.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace onnxc::kernel;

namespace onnxc::emit {
namespace {

using approximate::magnitude;

/// Takes a / (1 + e^-x) as one function, if that is what `op` is.
void expandLogistic(Code &code, arith::DivFOp op) {
  Value x;
  auto power = m_Op<math::ExpOp>(m_Op<arith::NegFOp>(matchers::m_Any(&x)));
  if (!getElementTypeOrSelf(op).isF32() ||
      !matchPattern(op.getRhs(), m_Op<arith::AddFOp>(m_OneFloat(), power)))
    return;
  code.setInsertionPoint(op);
  code.setLoc(op.getLoc());
  op.replaceAllUsesWith(
      approximate::logistic(code.wrap(op.getLhs()), code.wrap(x)).value());
  Operation *unused = op;
  for (int steps = 0; steps < 4 && unused->use_empty(); ++steps)
    std::exchange(unused, unused->getOperands().back().getDefiningOp())
        ->erase();
}

/// Where libm's functions come from: the system, a definition in the module, or
/// a copy at each use.
enum class Libm : uint8_t { System, Own, Inline };

class Expansion {
public:
  Expansion(ModuleOp module, Libm libm)
      : code(module.getLoc(), module.getContext()), module(module), libm(libm) {
  }
  void run(func::FuncOp function, bool keepHalf);

private:
  func::FuncOp findFunction(StringRef name, Type type, size_t arity);
  Val callLibrary(StringRef name, Operation *op);
  Val expandAngle(Operation *op, StringRef name, Val (*approximation)(Val));
  Val expandFunction(Operation *op);
  Val expandConversion(Operation *op, bool keepHalf);

  Code code;
  ModuleOp module;
  Libm libm;
  llvm::StringMap<func::FuncOp> library;
};

func::FuncOp Expansion::findFunction(StringRef name, Type type, size_t arity) {
  std::string symbol = (libm == Libm::Own ? "onnxc_" : "") + name.str() +
                       (type.isF32() ? "f" : "");
  func::FuncOp &function = library[symbol];
  if (function)
    return function;
  OpBuilder::InsertionGuard guard(code);
  code.setInsertionPointToStart(module.getBody());
  function = func::FuncOp::create(
      code, symbol, code.getFunctionType(SmallVector<Type>(arity, type), type));
  function.setPrivate();
  if (libm == Libm::Own) {
    Code body(module.getLoc(), module.getContext());
    body.setInsertionPointToStart(function.addEntryBlock());
    auto wrap = [&](Value x) { return body.wrap(x); };
    Val result = approximate::withoutLibrary(
        name, llvm::map_to_vector(function.getArguments(), wrap));
    func::ReturnOp::create(body, result.value());
  }
  return function;
}

/// Calls libm's function `name` for each lane of the operands of `op`.
Val Expansion::callLibrary(StringRef name, Operation *op) {
  if (libm == Libm::Inline)
    return approximate::withoutLibrary(
        name, llvm::map_to_vector(op->getOperands(),
                                  [&](Value x) { return code.wrap(x); }));
  Val first = code.wrap(op->getOperand(0));
  Type type = first.elementType();
  func::FuncOp callee = findFunction(name, type, op->getNumOperands());
  auto call = [&](ValueRange operands) {
    return code.wrap(func::CallOp::create(code, callee, operands).getResult(0));
  };
  if (!first.isVector())
    return call(op->getOperands());

  SmallVector<Buffer> lanes;
  for (Value operand : op->getOperands()) {
    lanes.push_back(code.stack(first.lanes(), type));
    lanes.back().store(0, code.wrap(operand));
  }
  code.loop(first.lanes(), [&](Extent lane) {
    lanes[0].store(lane, call(llvm::map_to_vector(lanes, [&](Buffer operand) {
                     return operand.load(lane).value();
                   })));
  });
  return code.make<LoadOp>(first.type(), lanes[0].base.value(),
                           code.eval(0).value(), Value(), nullptr);
}

/// A lane's result does not depend on whether its neighbours are large.
Val Expansion::expandAngle(Operation *op, StringRef name,
                           Val (*approximation)(Val)) {
  Val x = code.wrap(op->getOperand(0)), result = approximation(x);
  Val isLarge = magnitude(x) > approximate::kLargestAngle;
  return code.choose(
      anyLane(isLarge),
      [&]() -> Vals {
        return {select(isLarge, callLibrary(name, op), result)};
      },
      [&]() -> Vals { return {result}; })[0];
}

Val Expansion::expandFunction(Operation *op) {
  using namespace math;
  StringRef name = op->getName().stripDialect();
  Val x = code.wrap(op->getOperand(0));
  auto inF32 = [&](Val (*approximation)(Val)) {
    return [=, this](Operation *op) {
      return x.elementType().isF32() ? approximation(x) : callLibrary(name, op);
    };
  };
  return llvm::TypeSwitch<Operation *, Val>(op)
      .Case([&](ExpOp op) {
        bool mayFlush = op.getFastmath() == arith::FastMathFlags::afn;
        return inF32(mayFlush ? approximate::expOrZero : approximate::exp)(op);
      })
      .Case<ExpM1Op>(inF32(approximate::expm1))
      .Case<LogOp>(inF32(approximate::log))
      .Case<Log1pOp>(inF32(approximate::log1p))
      .Case<TanhOp>(inF32(approximate::tanh))
      .Case<ErfOp>(inF32(approximate::erf))
      .Case<SinOp, CosOp>([&](Operation *op) {
        if (!x.elementType().isF32())
          return callLibrary(name, op);
        return expandAngle(
            op, name, isa<SinOp>(op) ? approximate::sin : approximate::cos);
      })
      .Case<TanOp, AsinOp, AcosOp, AtanOp, Atan2Op, SinhOp, CoshOp, AsinhOp,
            AcoshOp, AtanhOp>(
          [&](Operation *op) { return callLibrary(name, op); })
      .Case([&](PowFOp op) { return callLibrary("pow", op); })
      .Case([&](arith::RemFOp op) { return callLibrary("fmod", op); })
      .Default([](Operation *) { return Val(); });
}

Val Expansion::expandConversion(Operation *op, bool keepHalf) {
  Val x = code.wrap(op->getOperand(0));
  Type to = getElementTypeOrSelf(op->getResult(0)), f32 = code.getF32Type();
  if (x.elementType().isF16())
    return (keepHalf ? x.to(f32) : widenHalf(x)).to(to);
  if (!to.isF16())
    return {};
  if (x.elementType().isF64())
    x = roundToOdd(x);
  return keepHalf ? x.to(to) : narrowToHalf(x);
}

void Expansion::run(func::FuncOp function, bool keepHalf) {
  function.walk([&](arith::DivFOp op) { expandLogistic(code, op); });
  SmallVector<Operation *> candidates;
  function.walk([&](Operation *op) {
    if (isa<math::MathDialect>(op->getDialect()) ||
        isa<arith::RemFOp, arith::ExtFOp, arith::TruncFOp>(op))
      candidates.push_back(op);
  });
  for (Operation *op : candidates) {
    code.setInsertionPoint(op);
    code.setLoc(op->getLoc());
    Val result = isa<arith::ExtFOp, arith::TruncFOp>(op)
                     ? expandConversion(op, keepHalf)
                     : expandFunction(op);
    if (result) {
      op->getResult(0).replaceAllUsesWith(result.value());
      op->erase();
    }
  }
}

} // namespace

void expandGpuMath(func::FuncOp kernel) {
  Expansion(kernel->getParentOfType<ModuleOp>(), Libm::Inline)
      .run(kernel, /*keepHalf=*/true);
}

void expandMath(ModuleOp module, bool useHalfInstructions, bool hasLibm) {
  Expansion expansion(module, hasLibm ? Libm::System : Libm::Own);
  for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    if (cuda::isKernel(function)) {
      expandGpuMath(function);
      continue;
    }
    bool keepHalf = useHalfInstructions && !function->hasAttr(host::kReturns);
    if (keepHalf) {
      Target target = Target::of(function);
      keepHalf = target.has("f16c") || target.has("fp-armv8") ||
                 (Microcontroller::of(target) && target.has("fp16"));
    }
    expansion.run(function, keepHalf);
    expandDots(function, /*isSource=*/!useHalfInstructions);
  }
}

} // namespace onnxc::emit
