//===- HostCode.cpp - Writes the functions of the host program ------------===//

#include "codegen/emit/host/HostCode.h"

#include "dialects/schedule/Schedule.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace onnxc::emit {

HostCode::HostCode(ModuleOp module, const Interface &model)
    : Code(UnknownLoc::get(module.getContext()), module.getContext()),
      model(model), module(module),
      pointerType(kernel::PointerType::get(module.getContext())) {}

func::FuncOp HostCode::function(const Signature &signature,
                                function_ref<Val(ValsRef)> body) {
  if (func::FuncOp known = functions.lookup(signature.name))
    return known;
  SmallVector<Type> inputs, results;
  for (const Parameter &parameter : signature.parameters)
    inputs.push_back(host::typeOfC(getContext(), parameter.cType));
  if (Type result = host::typeOfC(getContext(), signature.returns))
    results.push_back(result);
  auto function = func::FuncOp::create(getUnknownLoc(), signature.name,
                                       getFunctionType(inputs, results));
  function->setAttr(host::kReturns, getStringAttr(signature.returns));
  auto describe = [&](const Parameter &parameter) {
    return getDictionaryAttr({{host::kType, getStringAttr(parameter.cType)},
                              {host::kName, getStringAttr(parameter.name)}});
  };
  function.setAllArgAttrs(llvm::map_to_vector(signature.parameters, describe));
  if (body) {
    InsertionGuard guard(*this);
    llvm::SaveAndRestore inside(current, function);
    Location outside = getLoc();
    setLoc(getUnknownLoc());
    setInsertionPointToStart(function.addEntryBlock());
    Vals arguments;
    for (Value argument : function.getArguments())
      arguments.push_back(wrap(argument));
    Val result = body(arguments);
    func::ReturnOp::create(*this, results.empty() ? ValueRange()
                                                  : ValueRange(result.value()));
    setLoc(outside);
  } else {
    function.setPrivate();
  }
  // Added last, so that it follows all that it uses.
  module.push_back(function);
  return functions[signature.name] = function;
}

func::FuncOp HostCode::helper(Signature signature,
                              function_ref<Val(ValsRef)> body) {
  signature.name = model.symbol(signature.name);
  func::FuncOp result = function(signature, body);
  result.setPrivate();
  return result;
}

Attribute HostCode::global(StringRef suffix, StringRef cType,
                           ArrayRef<Attribute> values) {
  if (values.empty())
    return getUnitAttr();
  InsertionGuard guard(*this);
  setInsertionPointToEnd(module.getBody());
  return FlatSymbolRefAttr::get(host::GlobalOp::create(
      *this, model.symbol(suffix), cType, getArrayAttr(values)));
}

Val HostCode::address(Attribute symbol) {
  return make<host::AddressOp>(cast<FlatSymbolRefAttr>(symbol));
}

Value HostCode::convert(const Arg &arg, Type type) {
  if (!arg.val)
    return get(arg, type).value();
  return (arg.val.type() == type ? arg.val : arg.val.to(type)).value();
}

Val HostCode::call(func::FuncOp callee, ArrayRef<Arg> arguments) {
  SmallVector<Value> values;
  for (auto [arg, type] : llvm::zip_equal(arguments, callee.getArgumentTypes()))
    values.push_back(convert(arg, type));
  auto op = func::CallOp::create(*this, callee, values);
  return op.getNumResults() ? wrap(op.getResult(0)) : Val();
}

void HostCode::returnIf(Val condition, std::optional<Arg> result) {
  if (kernel::knownTruth(condition) == false)
    return;
  host::ReturnIfOp::create(
      *this, condition.value(),
      result ? convert(*result, current.getResultTypes()[0]) : Value());
}

Val HostCode::field(Val record, StringRef name) {
  Type type = host::typeOfC(getContext(), host::fieldNamed(name).cType);
  return make<host::GetOp>(type, record.value(), name);
}

void HostCode::setField(Val record, StringRef name, const Arg &value) {
  Type type = host::typeOfC(getContext(), host::fieldNamed(name).cType);
  host::SetOp::create(*this, record.value(), name, convert(value, type));
}

Val HostCode::isNull(Val pointer) {
  return kernel::equal(make<host::ToIndexOp>(pointer.value()), 0);
}

Val HostCode::isSame(Value pointer, Value other) {
  Val number = make<host::ToIndexOp>(pointer);
  return kernel::equal(number, make<host::ToIndexOp>(other));
}

Val HostCode::advance(Val pointer, const Arg &bytes) {
  if (!bytes.val && bytes.whole == 0)
    return pointer;
  return make<kernel::AdvanceOp>(pointerType, pointer.value(),
                                 convert(bytes, getIndexType()), getI8Type());
}

Val HostCode::align(Val pointer) {
  Val number = make<host::ToIndexOp>(pointer.value());
  return advance(pointer, -number & (schedule::kAlignment - 1));
}

//===----------------------------------------------------------------------===//
// Evaluator
//===----------------------------------------------------------------------===//

Val Evaluator::atomValue(const nn::Atom &atom) {
  if (Val known = atoms.lookup(atom.name))
    return known;
  if (atom.kind == nn::Atom::Symbol)
    return atoms[atom.name] = lookup(atom);

  Val a = value(atom.lhs), b = value(atom.rhs), result;
  if (atom.kind == nn::Atom::Min) {
    result = kernel::minimum(a, b);
  } else if (atom.kind == nn::Atom::Max) {
    result = kernel::maximum(a, b);
  } else if (atom.kind == nn::Atom::Broadcast) {
    result = kernel::select(kernel::equal(a, 1), b, a);
  } else {
    if (!atom.rhs.isConstant())
      b = kernel::maximum(b, 1);
    result = a / b;
    if (atom.lhs.range().min < 0)
      result = kernel::select(result * b > a, result - 1, result);
    if (atom.kind == nn::Atom::Mod)
      result = a - result * b;
  }
  return atoms[atom.name] = result;
}

/// The offsets of many parts are `a`, `a + b`, `a + b + c` and so on. Each is
/// computed from the one before, or their code would grow quadratically.
Val Evaluator::value(const Extent &extent) {
  constexpr size_t kLongSum = 8;
  if (extent.terms().size() < kLongSum)
    return sumOfTerms(extent);
  Extent step = extent - lastLongSum;
  // A copy, since the atoms of `step` may hold long sums too.
  Val last = lastLongValue;
  lastLongValue = 2 * step.terms().size() < extent.terms().size()
                      ? last + sumOfTerms(step)
                      : sumOfTerms(extent);
  lastLongSum = extent;
  return lastLongValue;
}

Val Evaluator::sumOfTerms(const Extent &extent) {
  Val sum;
  for (const nn::Term &term : extent.terms()) {
    Val product;
    for (const nn::Atom *factor : term.factors)
      product = product ? product * atomValue(*factor) : atomValue(*factor);
    if (term.coefficient != 1)
      product = product * term.coefficient;
    sum = sum ? sum + product : product;
  }
  if (!sum)
    return code.get(extent.constantTerm(), code.getI64Type());
  return extent.constantTerm() ? sum + extent.constantTerm() : sum;
}

Val Evaluator::index(const Extent &extent) {
  if (extent.isConstant())
    return code.get(extent, code.getIndexType());
  return value(extent).to(code.getIndexType());
}

/// No partial result of a polynomial exceeds the sum of its terms' magnitudes,
/// and that sum can be computed in f64, from atoms that are exact unless an
/// inner polynomial fails this same test. Ranges spare most of the work.
Val Evaluator::overflows(const Extent &extent) {
  constexpr double kLimit = 0x1p62;
  Val result = code.get(0, code.getI1Type());
  llvm::StringSet<> seen;
  SmallVector<Extent> pending = {extent};
  while (!pending.empty()) {
    Extent next = pending.pop_back_val();
    double bound = std::abs(double(next.constantTerm()));
    for (const nn::Term &term : next.terms()) {
      double product = std::abs(double(term.coefficient));
      for (const nn::Atom *atom : term.factors) {
        product *= std::max(-double(atom->range.min), double(atom->range.max));
        if (atom->kind != nn::Atom::Symbol && seen.insert(atom->name).second)
          pending.append({atom->lhs, atom->rhs});
      }
      bound += product;
    }
    if (bound < kLimit || next.isConstant())
      continue;
    Type f64 = code.getF64Type();
    Val sum = code.get(std::abs(double(next.constantTerm())), f64);
    for (const nn::Term &term : next.terms()) {
      Val product = code.get(double(term.coefficient), f64);
      for (const nn::Atom *atom : term.factors)
        product = product * atomValue(*atom).to(f64);
      sum = sum + code.make<math::AbsFOp>(product.value());
    }
    result = result | ~(sum < kLimit);
  }
  return result;
}

Val Evaluator::isTooLarge(const Extent &bytes) {
  Val result = overflows(bytes);
  if (bytes.range().min < 0)
    result = result | (value(bytes) < 0);
  if (bytes.range().max <= INT32_MAX)
    return result;
  // Made without folding, which would take an index for 64 bits.
  Val exact = value(bytes);
  Val narrow =
      code.make<arith::IndexCastOp>(code.getIndexType(), exact.value());
  Val wide = code.make<arith::IndexCastOp>(exact.type(), narrow.value());
  return result | ~kernel::equal(wide, exact);
}

} // namespace onnxc::emit
