//===- Statements.cpp - Each op of the kernel IR in C ---------------------===//

#include "codegen/emit/Names.h"
#include "codegen/emit/c/Function.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace onnxc::emit::c {

using Switch = llvm::TypeSwitch<Operation *>;

void FunctionPrinter::printOp(Operation *op) {
  Switch(op)
      .Case([&](arith::ConstantOp op) { printConstant(op); })
      .Case([&](func::CallOp op) { printCall(op); })
      .Case([&](kernel::LoadOp op) { printLoad(op); })
      .Case([&](kernel::StoreOp op) { printStore(op); })
      .Case([&](kernel::DotOp op) {
        define(op, [&](int64_t i) {
          return syntax.dot(
              op, {get(op.getA())[i], get(op.getB())[i], get(op.getSums())[i]});
        });
      })
      .Case([&](kernel::StackOp) {}) // These come first in the function.
      .Case([&](kernel::AdvanceOp op) {
        Text sum = op.getElement().isInteger(8)
                       ? group(text(op.getBase())) + " + " +
                             group(text(op.getOffset()))
                       : castTo("char *", address(op.getBase(), op.getElement(),
                                                  op.getOffset(), 0));
        define(op, [&](int64_t) { return Expr{sum, op.getType()}; });
      })
      .Case([&](kernel::PrefetchOp op) {
        if (gpu)
          printCudaOp(op);
        else if (!portable)
          line("__builtin_prefetch(" + text(op.getAddress()) + ", 0, 2);");
      })
      .Default([&](Operation *op) {
        if (isa<vector::VectorDialect>(op->getDialect()))
          printVectorOp(op);
        else if (isa<host::HostDialect>(op->getDialect()))
          printHostOp(op);
        else if (isa<cuda::CudaDialect>(op->getDialect()))
          printCudaOp(op);
        else
          printElementwise(op);
      });
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

void FunctionPrinter::printConstant(arith::ConstantOp op) {
  auto lanes = dyn_cast<DenseElementsAttr>(op.getValue());
  if (lanes && !lanes.isSplat())
    return defineByLane(op, [&](int64_t i) {
      return syntax.constant(lanes.getValues<TypedAttr>()[i]).text;
    });
  define(op, [&](int64_t) {
    return syntax.constant(lanes ? lanes.getSplatValue<TypedAttr>()
                                 : op.getValue(),
                           pieceLanes(op.getType()));
  });
}

void FunctionPrinter::printElementwise(Operation *op) {
  Value result = op->getResult(0);
  // An f16 is held as its bits, so loaded ones need no variables of their own.
  if (isa<arith::BitcastOp>(op) && getElementTypeOrSelf(result).isF16() &&
      op->getOperand(0).getDefiningOp<kernel::LoadOp>()) {
    alias(result, op->getOperands());
    for (Expr &piece : values[result])
      piece.element = getElementTypeOrSelf(result);
    return;
  }
  auto less = isa<arith::SelectOp>(op) && isa<VectorType>(result.getType())
                  ? op->getOperand(0).getDefiningOp<arith::CmpFOp>()
                  : nullptr;
  if (less && less.getPredicate() != arith::CmpFPredicate::OLT)
    less = nullptr;
  define(result, [&](int64_t piece) {
    auto x = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return get(operand)[isa<VectorType>(operand.getType()) ? piece : 0];
    });
    for (int side = 0; less && side < 2; ++side)
      if (less->getOperand(side) == op->getOperand(1) &&
          less->getOperand(1 - side) == op->getOperand(2))
        return syntax.extremum(/*isMinimum=*/side == 0, x[1], x[2]);
    return syntax.apply(op, x, pieceLanes(result.getType()));
  });
}

void FunctionPrinter::printVectorOp(Operation *op) {
  Value result = op->getResult(0);
  auto allLanes = [&](Value vector, StringRef separator) {
    int64_t count = cast<VectorType>(vector.getType()).getNumElements();
    return llvm::join(
        llvm::map_range(llvm::seq(count),
                        [&](int64_t i) { return group(lane(vector, i).text); }),
        separator);
  };
  Switch(op)
      .Case([&](vector::BroadcastOp op) {
        define(result, [&](int64_t) {
          return syntax.splat(get(op.getSource())[0], pieceLanes(op.getType()));
        });
      })
      .Case([&](vector::FromElementsOp op) {
        defineByLane(result, [&](int64_t i) { return text(op.getOperand(i)); });
      })
      .Case([&](vector::ExtractOp op) {
        if (!op.hasDynamicPosition())
          return define(result, [&](int64_t) {
            return lane(op.getSource(), op.getStaticPosition()[0]);
          });
        Text table = "t" + std::to_string(variableCount++);
        line(format("const {0} {1}[] = {{{2}};", syntax.typeName(op.getType()),
                    table, allLanes(op.getSource(), ", ")));
        defineByLane(result, [&](int64_t) {
          return table + "[" + text(op.getDynamicPosition()[0]) + "]";
        });
      })
      .Case([&](vector::InsertOp op) {
        Expr item = get(op.getValueToStore())[0];
        defineByLane(result, [&](int64_t i) {
          Text old = lane(op.getDest(), i).text;
          if (!op.hasDynamicPosition())
            return i == op.getStaticPosition()[0] ? item.text : old;
          return castTo(syntax.typeName(item.element),
                        format("{0} == {1} ? {2} : {3}",
                               text(op.getDynamicPosition()[0]), i,
                               group(item.text), group(old)));
        });
      })
      .Case([&](vector::ShuffleOp op) {
        int64_t first = op.getV1VectorType().getNumElements();
        defineByLane(result, [&](int64_t i) {
          int64_t from = std::max<int64_t>(op.getMask()[i], 0);
          return (from < first ? lane(op.getV1(), from)
                               : lane(op.getV2(), from - first))
              .text;
        });
      })
      .Case([&](vector::ReductionOp op) {
        bool isAny = op.getKind() == vector::CombiningKind::OR;
        defineByLane(result, [&](int64_t) {
          return allLanes(op.getVector(), isAny ? " | " : " & ");
        });
      });
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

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

void FunctionPrinter::printLoad(kernel::LoadOp op) {
  if (int64_t packed =
          packedLanes(op.getType(), op.getMask(), op.getAlignment());
      packed > 1)
    return printPackedLoad(op, packed);
  Type type = getElementTypeOrSelf(op.getType());
  int64_t lanes = pieceLanes(op.getType());
  define(op, [&](int64_t piece) -> Expr {
    if (int64_t bytes =
            type.isIntOrFloat() ? type.getIntOrFloatBitWidth() / 8 : 1;
        int64_t(op.getAlignment().value_or(bytes)) < bytes) {
      Text from = text(op.getBase());
      if (piece || text(op.getOffset()) != "0")
        from = format("{0} + ({1} + {2}) * {3}", group(from),
                      text(op.getOffset()), piece * lanes, bytes);
      return syntax.loadUnaligned(from, type, lanes);
    }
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

//===----------------------------------------------------------------------===//
// The host program
//===----------------------------------------------------------------------===//

static bool needsNoCast(StringRef cType) {
  return cType.empty() || cType == "onnxc_task" || cType == "void *";
}

Text FunctionPrinter::toC(Value value, StringRef cType) {
  const Expr &x = get(value)[0];
  if (auto known = dyn_cast_if_present<IntegerAttr>(x.known);
      known && known.getValue().isIntN(31))
    return std::to_string(known.getInt());
  if (needsNoCast(cType))
    return x.text;
  auto argument = dyn_cast<BlockArgument>(value);
  if (argument && argument.getOwner() == &function.front() &&
      function->hasAttr(host::kReturns) &&
      function.getArgAttrOfType<StringAttr>(argument.getArgNumber(),
                                            host::kType) == cType)
    return StringRef(x.text).rsplit(')').second.str();
  return castTo(cType, x.text);
}

Expr FunctionPrinter::fromC(const Text &text, StringRef cType, Type type) {
  if (cType.empty() || cType == "onnxc_task")
    return {text, type};
  return {castTo(syntax.typeName(type), text), type};
}

Text FunctionPrinter::returnStatement(ValueRange results) {
  if (results.empty())
    return "return;";
  auto returns = function->getAttrOfType<StringAttr>(host::kReturns);
  return "return " + toC(results[0], returns) + ";";
}

void FunctionPrinter::printCall(Operation *op, const Text &callee,
                                ValueRange arguments,
                                ArrayRef<StringRef> cTypes, StringRef returns) {
  SmallVector<Text> list;
  for (auto [argument, cType] : llvm::zip_equal(arguments, cTypes))
    list.push_back(toC(argument, cType));
  Text call = callee + "(" + llvm::join(list, ", ") + ")";
  if (op->getNumResults() == 0)
    return line(call + ";");
  Value result = op->getResult(0);
  define(result,
         [&](int64_t) { return fromC(call, returns, result.getType()); });
}

void FunctionPrinter::printCall(func::CallOp op) {
  auto callee = symbols.lookup<func::FuncOp>(op.getCallee());
  auto textOf = [](Attribute text) {
    return text ? cast<StringAttr>(text).getValue() : StringRef();
  };
  auto cTypes =
      llvm::map_to_vector(llvm::seq(op.getNumOperands()), [&](unsigned i) {
        return textOf(callee.getArgAttr(i, host::kType));
      });
  printCall(op, op.getCallee().str(), op.getOperands(), cTypes,
            textOf(callee->getAttr(host::kReturns)));
  if (function->hasAttr(host::kReturns))
    if (Text nodes = describeNodes(op.getLoc()); !nodes.empty())
      lines.back().text += " /* " + nodes + " */";
}

void FunctionPrinter::printHostOp(Operation *op) {
  auto field = [&](Value record, StringRef name,
                   StringRef qualifier = "const ") {
    auto [type, member] = name.split('.');
    Text pointer = toC(record, (qualifier + type + " *").str());
    return format(pointer.front() == '(' ? "({0})->{1}" : "{0}->{1}", pointer,
                  member);
  };
  auto result = [&](const Text &text, StringRef cType = "") {
    Value value = op->getResult(0);
    define(value, [&](int64_t) { return fromC(text, cType, value.getType()); });
  };
  Switch(op)
      .Case([&](host::AddressOp op) {
        Operation *symbol = symbols.lookup(op.getSymbol());
        bool isTask = isa<func::FuncOp>(symbol) && !cuda::isKernel(symbol);
        values[op] = {
            {(isTask ? "" : "(char *)") + op.getSymbol().str(), op.getType()}};
      })
      .Case([&](host::WeightsOp) {
        result(modelName.str() + "_weights()", "const void *");
      })
      .Case(
          [&](host::NullOp op) { values[op] = {{"(char *)0", op.getType()}}; })
      .Case([&](host::ToIndexOp op) {
        result(castTo("uintptr_t", text(op.getAddress())), "uintptr_t");
      })
      .Case([&](host::GetOp op) {
        Text member = field(op.getRecord(), op.getField());
        StringRef cType = host::fieldNamed(op.getField()).cType;
        // ISO C has no conversion from a function to an object pointer.
        if (cType == "function")
          result(castTo("uintptr_t", member), "uintptr_t");
        else
          result(member, cType);
      })
      .Case([&](host::SetOp op) {
        line(field(op.getRecord(), op.getField(), "") + " = " +
             toC(op.getValue(), host::fieldNamed(op.getField()).cType) + ";");
      })
      .Case([&](host::InvokeOp op) {
        auto cTypes =
            llvm::map_to_vector(op.getArguments(), [](Value argument) {
              return StringRef(argument.getType().isIndex() ? "size_t" : "");
            });
        printCall(op,
                  op.getField().empty() ? text(op.getCallee())
                                        : field(op.getCallee(), op.getField()),
                  op.getArguments(), cTypes, "void *");
      })
      .Case([&](host::CopyOp op) {
        line(format("memmove({0}, {1}, {2});", text(op.getTarget()),
                    text(op.getSource()), toC(op.getBytes(), "size_t")));
      })
      .Case([&](host::ReturnIfOp op) {
        line(format("if ({0}) {{ {1} }", text(op.getCondition()),
                    returnStatement(op->getOperands().drop_front())));
      })
      .Case([&](host::OnceOp op) {
        line("static int32_t known;");
        open("if (!__atomic_load_n(&known, __ATOMIC_RELAXED))");
        line(format("__atomic_store_n(&known, {0}(), __ATOMIC_RELAXED);",
                    op.getCallee()));
        close();
        result("__atomic_load_n(&known, __ATOMIC_RELAXED)", "int32_t");
      })
      .Case<host::CpuidOp, host::XcrOp>([&](Operation *op) {
        syntax.prelude.macros["CPUID"] = format(
            "#if {0}\n"
            "#define CPUID(a, b, c, d, leaf, part) \\\n  __asm__ "
            "volatile(\"cpuid\" : "
            "\"=a\"(a), \"=b\"(b), \"=c\"(c), \"=d\"(d) : \"0\"(leaf), "
            "\"2\"(part))\n"
            "#define XCR(a) __asm__ volatile(\"xgetbv\" : \"=a\"(a) : \"c\"(0) "
            ": \"edx\")\n"
            "#else /* The kernels then ask nothing of the CPU. */\n"
            "#define CPUID(a, b, c, d, leaf, part) (a = 7, b = c = d = ~0u)\n"
            "#define XCR(a) (a = ~0u)\n#endif",
            kIsX86);
        declare(op->getResults());
        SmallVector<Text> list;
        for (Value value :
             llvm::concat<Value>(op->getResults(), op->getOperands()))
          list.push_back(text(value));
        line(format("{0}({1});", isa<host::XcrOp>(op) ? "XCR" : "CPUID",
                    llvm::join(list, ", ")));
        lines.back().target = list.front(); // It reads no variable.
      });
}

} // namespace onnxc::emit::c
