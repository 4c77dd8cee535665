//===- Memory.cpp - Loads, stores and the stack in C ----------------------===//

#include "codegen/emit/c/Function.h"

using namespace mlir;

namespace onnxc::emit::c {

Text FunctionPrinter::typedPointer(Value base, Type element) {
  auto stack = base.getDefiningOp<kernel::StackOp>();
  if (stack && stack.getElement() == element &&
      !isa<kernel::PointerType>(element))
    return StringRef(text(base)).rsplit(')').second.str();
  return castTo(declaration(syntax.typeName(element), "*"), text(base));
}

/// The lvalue of one lane of an access.
Text FunctionPrinter::element(Value base, Type type, Value offset, int64_t i) {
  Text pointer = typedPointer(base, type), index;
  if (isa<VectorType>(offset.getType()))
    index = lane(offset, i).text;
  else
    index = i ? format("{0} + {1}", group(text(offset)), i) : text(offset);
  return format(pointer.front() == '(' ? "({0})[{1}]" : "{0}[{1}]", pointer,
                index);
}

Text FunctionPrinter::address(Value base, Type type, Value offset, int64_t i) {
  Text sum = typedPointer(base, type);
  if (text(offset) != "0")
    sum += " + " + group(text(offset));
  return i ? format("{0} + {1}", sum, i) : sum;
}

/// The same as a `char *`.
Text FunctionPrinter::byteAddress(Value base, Type type, Value offset,
                                  int64_t i) {
  if (i == 0 && text(offset) == "0")
    return text(base);
  return format("{0} + ({1} + {2}) * {3}", group(text(base)), text(offset), i,
                type.getIntOrFloatBitWidth() / 8);
}

static bool isUnaligned(Type element, std::optional<uint64_t> alignment) {
  return alignment && element.isIntOrFloat() &&
         *alignment < element.getIntOrFloatBitWidth() / 8;
}

void FunctionPrinter::printLoad(kernel::LoadOp op) {
  if (int64_t packed =
          packedLanes(op.getType(), op.getMask(), op.getAlignment());
      packed > 1)
    return printPackedLoad(op, packed);
  Type type = getElementTypeOrSelf(op.getType());
  int64_t lanes = pieceLanes(op.getType());
  define(op, [&](int64_t piece) -> Expr {
    if (isUnaligned(type, op.getAlignment()))
      return syntax.loadUnaligned(
          byteAddress(op.getBase(), type, op.getOffset(), piece * lanes), type,
          lanes);
    const Expr *mask = op.getMask() ? &get(op.getMask())[piece] : nullptr;
    if (lanes > 1 && !isa<VectorType>(op.getOffset().getType())) {
      Text from = address(op.getBase(), type, op.getOffset(), piece * lanes);
      if (!mask)
        return {"*" + castTo(syntax.typeName(type, lanes) + " *", from), type,
                lanes};
      if (std::optional<Text> fast = syntax.loadIf(from, *mask, type))
        return {*fast, type, lanes};
    }
    auto at = [&](int64_t i) {
      return element(op.getBase(), type, op.getOffset(), piece * lanes + i);
    };
    return syntax.gather(at, mask, type, lanes);
  });
}

void FunctionPrinter::printStore(kernel::StoreOp op) {
  if (int64_t packed =
          packedLanes(op.getValue().getType(), op.getMask(), op.getAlignment());
      packed > 1)
    return printPackedStore(op, packed);
  for (auto [piece, value] : llvm::enumerate(get(op.getValue()))) {
    const Expr *mask = op.getMask() ? &get(op.getMask())[piece] : nullptr;
    int64_t first = piece * value.lanes;
    if (isUnaligned(value.element, op.getAlignment())) {
      line(syntax.storeUnaligned(
          byteAddress(op.getBase(), value.element, op.getOffset(), first),
          value));
      continue;
    }
    if (value.lanes > 1 && !isa<VectorType>(op.getOffset().getType())) {
      Text to = address(op.getBase(), value.element, op.getOffset(), first);
      Text type = syntax.typeName(value.element, value.lanes);
      if (std::optional<Text> whole =
              mask ? syntax.storeIf(to, *mask, value)
                   : format("*{0} = {1};", castTo(type + " *", to),
                            value.text)) {
        line(*whole);
        continue;
      }
    }
    auto at = [&](int64_t i) {
      return element(op.getBase(), value.element, op.getOffset(), first + i);
    };
    for (const Text &statement : syntax.scatter(at, mask, value))
      line(statement);
  }
}

void FunctionPrinter::printStack(kernel::StackOp op) {
  Text name = "s" + std::to_string(variableCount++);
  Text type = syntax.typeName(op.getElement());
  if (isa<kernel::PointerType>(op.getElement())) {
    type = "word";
    syntax.prelude.types[type] =
        "typedef union { char *pointer; ptrdiff_t index; } word;";
  }
  line(format("{0}{1} {2}[{3}];", gpu ? "alignas(16) " : "", type, name,
              std::max<int64_t>(op.getCount(), 1)));
  // Compilers would warn of an array that is only written.
  line(format("(void){0};", name));
  values[op] = {{"(char *)" + name, op.getType()}};
}

} // namespace onnxc::emit::c
