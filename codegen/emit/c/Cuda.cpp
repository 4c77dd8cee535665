//===- Cuda.cpp - What a GPU kernel adds to C -----------------------------===//
//
// Every lane is a scalar variable. Inline PTX is confined to small functions,
// which a test can replace to run the kernels on a CPU.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/c/Function.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace onnxc::emit::c {
namespace {

constexpr llvm::StringLiteral kInline = "static __device__ __forceinline__ ";
constexpr llvm::StringLiteral kShared =
    "  extern __shared__ __align__(1024) char memory[];\n  return ";

/// Joins a list that may have a hundred items.
Text joinWrapped(ArrayRef<Text> items, StringRef lineBreak) {
  constexpr size_t kPerLine = 8;
  Text text;
  for (auto [i, item] : llvm::enumerate(items))
    text += (!i ? "" : i % kPerLine ? ", " : "," + lineBreak.str()) + item;
  return text;
}

/// Defines `ptx_<name>` for values of these types. It returns a scalar result,
/// and takes a vector's lanes by reference, before the inputs.
void defineWrapper(Syntax &syntax, const Instruction &instruction, Type result,
                   TypeRange inputTypes) {
  bool returns = result && !isa<VectorType>(result);
  SmallVector<Text> parameters, outputs, inputs;
  auto add = [&](Type type, SmallVector<Text> &operands, StringRef modifier) {
    Type element = getElementTypeOrSelf(type);
    for (int64_t i = 0; i < registerCount(type); ++i) {
      Text name = format("x{0}", outputs.size() + inputs.size());
      parameters.push_back(declaration(syntax.typeName(element),
                                       (modifier.empty() ? "" : "&") + name));
      operands.push_back(
          format("\"{0}{1}\"({2})", modifier, constraintFor(element), name));
    }
  };
  if (result)
    add(result, outputs, instruction.updatesLast ? "+" : "=");
  for (Type type : inputTypes)
    add(type, inputs, "");
  if (instruction.immediate)
    inputs.emplace_back("\"n\"(N)");

  SmallVector<Text> parts(llvm::split(instruction.text, ", "));
  Text type = returns ? syntax.typeName(result) : "void";
  Text head =
      format("{0}{1}{2} ptx_{3}({4})",
             instruction.immediate ? "template <int N>\n" : "", kInline, type,
             instruction.name,
             joinWrapped(ArrayRef(parameters).drop_front(returns), "\n    "));
  Text statement = format(
      "  asm{0}(\"{1}\"\n      : {2}\n      : {3}{4});\n",
      instruction.effect == Instruction::Pure ? "" : " volatile",
      joinWrapped(parts, " \"\n      \""), joinWrapped(outputs, "\n        "),
      joinWrapped(inputs, "\n        "),
      instruction.effect == Instruction::Memory ? " : \"memory\"" : "");
  // `nvcc -arch=sm_90a` also makes PTX for later GPUs, which have no wgmma.
  if (StringRef(instruction.text).contains("wgmma"))
    statement = format("#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n{0}#else\n"
                       "  __trap();\n#endif\n",
                       statement);
  if (returns)
    statement = format("  {0} x0;\n{1}  return x0;\n", type, statement);
  syntax.prelude.instructions[head] = statement;
}

/// Whether nothing but its one user reads the variables that hold `sums`.
bool isLastUse(Value sums, Operation *user) {
  if (!sums.hasOneUse() || sums.getParentBlock() != user->getBlock())
    return false;
  Operation *source = sums.getDefiningOp();
  return source ? isa<scf::ForOp>(source) ||
                      isa<cuda::CudaDialect>(source->getDialect())
                : isa<scf::ForOp>(user->getParentOp());
}

} // namespace

Text Syntax::convertHalf(const Expr &x, Type to) {
  bool widens = to.isF32();
  Instruction instruction = {widens ? "widen_f16" : "narrow_f16",
                             widens ? "cvt.f32.f16 %0, %1;"
                                    : "cvt.rn.f16.f32 %0, %1;",
                             Instruction::Pure};
  defineWrapper(*this, instruction, to, x.element);
  return format("ptx_{0}({1})", instruction.name, x.text);
}

Text FunctionPrinter::gpuSignature() {
  SmallVector<Text> parameters;
  for (BlockArgument argument : function.getArguments()) {
    unsigned i = argument.getArgNumber();
    bool isPointer = isa<kernel::PointerType>(argument.getType());
    Text name = format("{0}{1}", isPointer ? 'p' : 'n', i);
    Text type = syntax.typeName(argument.getType());
    if (function.getArgAttr(i, cuda::attrs::kConstant))
      type += "__restrict__";
    parameters.push_back(declaration(type, name));
    values[argument] = {{name, argument.getType()}};
    lines.push_back({depth, "", name, true});
  }
  Launch launch(function);
  return format(
      "extern \"C\" __global__ void __launch_bounds__({0}, {1})\n{2}({3})",
      launch.threads, launch.residentBlocks, function.getName(),
      joinWrapped(parameters, "\n    "));
}

void FunctionPrinter::printInstruction(Operation *op,
                                       const Instruction &instruction) {
  Value result = op->getNumResults() ? op->getResult(0) : Value();
  ValueRange inputs = instruction.inputsOf(op);
  defineWrapper(syntax, instruction, result ? result.getType() : Type(),
                inputs.getTypes());
  bool returns = result && !isa<VectorType>(result.getType());
  SmallVector<Value> passed(inputs);
  if (result && !returns) {
    ValueRange initial = op->getOperands().take_back(instruction.updatesLast);
    if (!initial.empty() && isLastUse(initial[0], op))
      alias(result, initial);
    else
      declare(result, initial);
    passed.insert(passed.begin(), result);
  }
  SmallVector<Text> arguments;
  for (Value value : passed)
    for (const Expr &piece : get(value))
      arguments.push_back(piece.text);
  Text call = format(
      "ptx_{0}{1}({2})", instruction.name,
      instruction.immediate ? format("<{0}>", *instruction.immediate) : "",
      joinWrapped(arguments, "\n" + Text(2 * depth + 4, ' ')));
  if (returns)
    defineByLane(result, [&](int64_t) { return call; });
  else
    line(call + ";");
}

void FunctionPrinter::printCudaOp(Operation *op) {
  auto is = [&](const Text &text) {
    values[op->getResult(0)] = {{text, op->getResult(0).getType()}};
  };
  auto shared = [&](StringRef type, StringRef name, StringRef expression) {
    syntax.prelude.instructions[kInline.str() + declaration(type, name)] =
        (kShared + expression + ";\n").str();
    is(name.str());
  };
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](cuda::ThreadOp) { is("(int32_t)threadIdx.x"); })
      .Case([&](cuda::BlockOp) { is("(int32_t)blockIdx.x"); })
      .Case([&](cuda::BarrierOp) { line("__syncthreads();"); })
      .Case([&](cuda::SharedOp) { shared("char *", "ptx_shared()", "memory"); })
      .Case([&](cuda::SharedAddressOp) {
        shared("int32_t", "ptx_shared_address()",
               "(int32_t)__cvta_generic_to_shared(memory)");
      })
      .Default([&](Operation *) {
        printInstruction(op, *instructionFor(op, *gpu));
      });
}

//===----------------------------------------------------------------------===//
// Aligned vectors, which move as structs
//===----------------------------------------------------------------------===//

int64_t FunctionPrinter::packedLanes(Type data, Value mask,
                                     std::optional<uint64_t> alignment) {
  if (!gpu || !alignment ||
      (mask && !llvm::all_equal(llvm::map_range(
                   get(mask), [](const Expr &lane) { return lane.text; }))))
    return 1;
  Type element = getElementTypeOrSelf(data);
  int64_t bytes = element.isIndex() ? 4 : element.getIntOrFloatBitWidth() / 8;
  int64_t widest = std::min<int64_t>(*alignment, syntax.target.vectorBytes);
  return std::gcd(registerCount(data), std::max<int64_t>(widest / bytes, 1));
}

Text FunctionPrinter::packedType(Type element, int64_t lanes) {
  Text scalar = syntax.typeName(element);
  Text name = format("{0}_x{1}", StringRef(scalar).split('_').first, lanes);
  syntax.prelude.types[name] = format(
      "struct __attribute__((aligned({2} * sizeof({0})), may_alias)) {1} "
      "{{ {0} lane[{2}]; };",
      scalar, name, lanes);
  return name;
}

void FunctionPrinter::printPackedLoad(kernel::LoadOp op, int64_t lanes) {
  Type element = getElementTypeOrSelf(op.getType());
  Text type = packedType(element, lanes);
  Pieces pieces;
  for (int64_t first = 0; first < registerCount(op.getType()); first += lanes) {
    Text name = "v" + std::to_string(variableCount++);
    Text read = "*" + castTo(type + " *", address(op.getBase(), element,
                                                  op.getOffset(), first));
    lines.push_back(
        {depth,
         format("{0} {1} = {2};", type, name, op.getMask() ? "{}" : read), name,
         true});
    if (op.getMask())
      line(format("if ({0}) {{ {1} = {2}; }", text(op.getMask()), name, read));
    for (int64_t i = 0; i < lanes; ++i)
      pieces.push_back({format("{0}.lane[{1}]", name, i), element});
  }
  values[op] = std::move(pieces);
}

void FunctionPrinter::printPackedStore(kernel::StoreOp op, int64_t lanes) {
  ArrayRef<Expr> pieces = get(op.getValue());
  Type element = pieces[0].element;
  Text type = packedType(element, lanes);
  if (op.getMask())
    open("if (" + text(op.getMask()) + ")");
  for (size_t first = 0; first < pieces.size(); first += lanes) {
    auto items = llvm::map_range(pieces.slice(first, lanes),
                                 [](const Expr &lane) { return lane.text; });
    line(format("*{0} = {1}{{{{{2}}};",
                castTo(type + " *",
                       address(op.getBase(), element, op.getOffset(), first)),
                type, llvm::join(items, ", ")));
  }
  if (op.getMask())
    close();
}

} // namespace onnxc::emit::c
