//===- Calls.cpp - Calls and the host dialect in C ------------------------===//

#include "codegen/emit/c/Function.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace onnxc::emit::c {

constexpr llvm::StringLiteral kCpuQueries = R"(#if {0}
#define CPUID(a, b, c, d, leaf, part) \
  __asm__ volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "0"(leaf), "2"(part))
#ifdef __APPLE__ /* It saves AVX-512's registers from their first use on. */
#define XCR(a) __asm__ volatile("xgetbv; orl $0xe0, %%eax" : "=a"(a) : "c"(0) : "edx", "cc")
#else
#define XCR(a) __asm__ volatile("xgetbv" : "=a"(a) : "c"(0) : "edx")
#endif
#else /* The kernels then ask nothing of the CPU. */
#define CPUID(a, b, c, d, leaf, part) (a = 7, b = c = d = ~0u)
#define XCR(a) (a = ~0u)
#endif)";

constexpr llvm::StringLiteral kCount =
    R"(#if defined(__GNUC__) && __GCC_ATOMIC_POINTER_LOCK_FREE == 2
#define COUNT(n) __atomic_fetch_add(&n, 1, __ATOMIC_RELAXED)
#else
#define COUNT(n) n++
#endif)";

constexpr llvm::StringLiteral kClock = R"(#include <time.h>
static uint64_t {0}(void) {{
#ifdef TIME_UTC
  struct timespec now = {{0, 0};
  timespec_get(&now, TIME_UTC);
  return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
#else /* C99 */
  return ((uint64_t)time(NULL) << 32) + (uint64_t)clock();
#endif
})";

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
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](host::AddressOp op) {
        Operation *symbol = symbols.lookup(op.getSymbol());
        bool isTask = isa<func::FuncOp>(symbol) && !cuda::isKernel(symbol);
        values[op] = {
            {(isTask ? "" : "(char *)") + op.getSymbol().str(), op.getType()}};
      })
      .Case([&](host::WeightsOp) {
        result(modelName.str() + "_weights()", "const void *");
      })
      .Case([&](host::ReserveOp op) {
        line(format("static char reserved[{0}] __attribute__((section({1})));",
                    op.getBytes(), quoted(op.getSection())));
        result("reserved");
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
      .Case([&](host::CountOp) {
        syntax.prelude.macros["COUNT"] = kCount;
        line("static size_t count;");
        result("COUNT(count)", "size_t");
      })
      .Case([&](host::ClockOp) {
        Text name = modelName.str() + "_read_clock";
        syntax.prelude.macros[name] = format(kClock.data(), name);
        result(name + "()", "uint64_t");
      })
      .Case<host::CpuidOp, host::XcrOp>(
          [&](Operation *op) { printCpuQuery(op); });
}

void FunctionPrinter::printCpuQuery(Operation *op) {
  syntax.prelude.macros["CPUID"] = format(kCpuQueries.data(), kIsX86);
  declare(op->getResults());
  SmallVector<Text> list;
  for (Value value : llvm::concat<Value>(op->getResults(), op->getOperands()))
    list.push_back(text(value));
  line(format("{0}({1});", isa<host::XcrOp>(op) ? "XCR" : "CPUID",
              llvm::join(list, ", ")));
  lines.back().target = list.front(); // It reads no variable.
}

} // namespace onnxc::emit::c
