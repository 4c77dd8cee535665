//===- Function.cpp - Variables, loops and branches in C ------------------===//

#include "codegen/emit/c/Function.h"

#include "codegen/emit/KernelIR.h"
#include "codegen/emit/interface/Interface.h"
#include "codegen/schedule/Overlaps.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace onnxc::emit::c {

FunctionPrinter::FunctionPrinter(Prelude &prelude, SymbolTable &symbols,
                                 func::FuncOp function, StringRef modelName,
                                 bool portable)
    : gpu(cuda::isKernel(function) ? Gpu::of(function) : std::nullopt),
      syntax(prelude, gpu ? deviceTarget() : Target::of(function),
             gpu.has_value()),
      symbols(symbols), function(function), modelName(modelName),
      portable(portable) {
  if (portable && !gpu)
    syntax.target.pointerBytes = 8; // So that no constant is cut short.
}

void FunctionPrinter::line(const Text &text) {
  lines.push_back({depth, text, ""});
}

void FunctionPrinter::open(const Text &head) {
  line(head + " {");
  ++depth;
}

void FunctionPrinter::close(StringRef tail) {
  --depth;
  line(tail.str());
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

int64_t FunctionPrinter::pieceLanes(Type type) const {
  auto vector = dyn_cast<VectorType>(type);
  if (!vector || portable || gpu)
    return 1;
  return std::gcd(vector.getNumElements(), syntax.target.vectorBytes / 4);
}

int64_t FunctionPrinter::pieceCount(Type type) const {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getNumElements() / pieceLanes(type) : 1;
}

Expr FunctionPrinter::lane(Value vector, int64_t i) {
  int64_t lanes = pieceLanes(vector.getType());
  return syntax.lane(get(vector)[i / lanes], i % lanes);
}

Expr FunctionPrinter::variable(Type element, int64_t lanes,
                               const Text &initial) {
  Text name = "v" + std::to_string(variableCount++);
  Text text = declaration(syntax.typeName(element, lanes), name);
  lines.push_back({depth,
                   text + (initial.empty() ? ";" : " = " + initial + ";"), name,
                   true});
  return {name, element, lanes};
}

/// Whether the expression for `value` can stand where it is used: it reads no
/// memory, and is not then printed for every lane.
static bool canInline(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa<VectorType>(value.getType()) || !isPure(op) || !value.hasOneUse())
    return false;
  // C lets a compiler fuse a product with a sum in the same expression.
  if (isa<arith::MulFOp>(op))
    return false;
  Operation *user = *value.user_begin();
  if (user->getBlock() != op->getBlock() ||
      isa<scf::YieldOp, scf::ConditionOp, scf::ForOp, arith::MinSIOp,
          arith::MaxSIOp, arith::MinUIOp, arith::MaxUIOp>(user))
    return false;
  if (auto load = dyn_cast<kernel::LoadOp>(user))
    return !load.getMask() && load.getOffset() == value;
  if (auto store = dyn_cast<kernel::StoreOp>(user);
      store && store.getOffset() == value)
    return !store.getMask();
  return llvm::none_of(user->getOperandTypes(), llvm::IsaPred<VectorType>) &&
         llvm::none_of(user->getResultTypes(), llvm::IsaPred<VectorType>);
}

void FunctionPrinter::define(Value value, function_ref<Expr(int64_t)> piece) {
  constexpr size_t kLongestInlined = 48;
  Pieces pieces;
  Text previous;
  for (int64_t i = 0; i < pieceCount(value.getType()); ++i) {
    Expr next = piece(i);
    if (next.text == previous) {
      pieces.push_back(Expr(pieces.back()));
      continue;
    }
    previous = next.text;
    bool isShort = next.text.size() <= kLongestInlined;
    pieces.push_back(next.known || (isShort && canInline(value))
                         ? next
                         : variable(next.element, next.lanes, next.text));
  }
  values[value] = std::move(pieces);
}

void FunctionPrinter::defineByLane(Value value,
                                   function_ref<Text(int64_t)> lane) {
  int64_t lanes = pieceLanes(value.getType());
  define(value, [&](int64_t piece) {
    return syntax.fromLanes(getElementTypeOrSelf(value), lanes,
                            [&](int64_t i) { return lane(piece * lanes + i); });
  });
}

void FunctionPrinter::declare(ValueRange results, ValueRange initial) {
  for (auto [i, result] : llvm::enumerate(results)) {
    Pieces pieces;
    for (int64_t piece = 0; piece < pieceCount(result.getType()); ++piece)
      pieces.push_back(
          variable(getElementTypeOrSelf(result), pieceLanes(result.getType()),
                   initial.empty() ? "" : get(initial[i])[piece].text));
    values[result] = std::move(pieces);
  }
}

void FunctionPrinter::alias(ValueRange results, ValueRange variables) {
  for (auto [result, variable] : llvm::zip_equal(results, variables)) {
    Pieces pieces = get(variable);
    values[result] = std::move(pieces);
  }
}

/// As if all at once: a source may be another of the variables.
void FunctionPrinter::assign(ValueRange variables, ValueRange sources) {
  SmallVector<std::pair<Text, Text>> moves;
  for (auto [target, source] : llvm::zip_equal(variables, sources)) {
    bool isOverwritten = llvm::any_of(variables, [&](Value other) {
      return get(other)[0].text == get(source)[0].text;
    });
    for (auto [to, from] : llvm::zip_equal(get(target), get(source)))
      if (to.text != from.text)
        moves.emplace_back(
            to.text, isOverwritten
                         ? variable(from.element, from.lanes, from.text).text
                         : from.text);
  }
  for (const auto &[to, from] : moves)
    lines.push_back({depth, to + " = " + from + ";", to});
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

void FunctionPrinter::printBlock(Block &block) {
  for (Operation &op : block.without_terminator()) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      printFor(loop);
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      printIf(branch);
    else if (auto repeat = dyn_cast<scf::WhileOp>(op))
      printWhile(repeat);
    else
      printOp(&op);
  }
}

void FunctionPrinter::printFor(scf::ForOp op) {
  declare(op.getResults(), op.getInitArgs());
  alias(op.getRegionIterArgs(), op.getResults());
  Type type = op.getInductionVar().getType();
  Text counter = "i" + std::to_string(variableCount++);
  values[op.getInductionVar()] = {{counter, type}};
  auto bound = [&](const Text &value) {
    return type.isIndex() || op.getUnsignedCmp()
               ? value
               : castTo(syntax.typeName(type, 1, Syntax::Signed), value);
  };
  if (staysRolled(op))
    line("#pragma unroll 1");
  open(format("for ({0} {1} = {2}; {3} < {4}; {1} += {5})",
              syntax.typeName(type), counter, text(op.getLowerBound()),
              bound(counter), bound(text(op.getUpperBound())),
              text(op.getStep())));
  printBlock(*op.getBody());
  assign(op.getResults(), op.getYieldedValues());
  close();
}

void FunctionPrinter::printIf(scf::IfOp op) {
  declare(op.getResults());
  open("if (" + text(op.getCondition()) + ")");
  printBlock(*op.thenBlock());
  assign(op.getResults(), op.thenYield().getOperands());
  if (Block *other = op.elseBlock();
      other && (op.getNumResults() || !other->without_terminator().empty())) {
    close("} else {");
    ++depth;
    printBlock(*other);
    assign(op.getResults(), op.elseYield().getOperands());
  }
  close();
}

void FunctionPrinter::printWhile(scf::WhileOp op) {
  declare(op.getBeforeArguments(), op.getInits());
  declare(op.getResults());
  alias(op.getAfterArguments(), op.getResults());
  open("for (;;)");
  printBlock(*op.getBeforeBody());
  assign(op.getResults(), op.getConditionOp().getArgs());
  line("if (!" + group(text(op.getConditionOp().getCondition())) +
       ") { break; }");
  printBlock(*op.getAfterBody());
  assign(op.getBeforeArguments(), op.getYieldOp().getOperands());
  close();
}

//===----------------------------------------------------------------------===//
// The whole
//===----------------------------------------------------------------------===//

/// Lets a kernel use the target's instructions whatever the compiler's flags.
Text FunctionPrinter::attributes() {
  if (portable || function->hasAttr(host::kReturns))
    return "";
  const Target &target = syntax.target;
  Text features = target.isX86() ? target.features : "";
  llvm::erase(features, '+');
  if (features.empty())
    return "__attribute__((noinline))\n";
  syntax.prelude.macros["KERNEL"] = format(
      "#if !({0})\n#define KERNEL(features, bits) __attribute__((noinline))\n"
      "#elif defined(__clang__)\n#define KERNEL(features, bits) \\\n"
      "  __attribute__((noinline, target(features), min_vector_width(bits)))\n"
      "#else\n#define KERNEL(features, bits) "
      "__attribute__((noinline, target(features)))\n#endif",
      kIsX86);
  return format("KERNEL(\"{0}\", {1})\n", features, target.vectorBytes * 8);
}

Text FunctionPrinter::signature() {
  auto returns = function->getAttrOfType<StringAttr>(host::kReturns);
  Signature signature = {
      returns ? returns.str() : "void", function.getName().str(), {}};
  size_t count = function.getNumArguments();
  for (BlockArgument argument : function.getArguments()) {
    unsigned i = argument.getArgNumber();
    Type type = argument.getType();
    bool isPointer = isa<kernel::PointerType>(type);
    Text name = format("{0}{1}", isPointer ? 'p' : 'n', i);
    Text cType = isPointer ? "char *RESTRICT" : "ptrdiff_t";
    if (schedule::mayOverlap(function, i))
      cType = "char *";
    if (returns) {
      // The names in the header are the user's, and might be any of ours.
      if (function.isPrivate())
        name = function.getArgAttrOfType<StringAttr>(i, host::kName).str();
      cType = function.getArgAttrOfType<StringAttr>(i, host::kType).str();
      values[argument] = {fromC(name, cType, type)};
    } else {
      if (count - i <= 3)
        name = std::array{"worker", "end", "begin"}[count - i - 1];
      values[argument] = {{name, type}};
    }
    signature.parameters.push_back({cType, name});
    lines.push_back({depth, "", name, true});
  }
  return attributes() + signature.str(function.isPrivate() ? "static " : "");
}

/// Joins the lines, and marks the variables that are never read as meant so.
Text FunctionPrinter::finish() {
  auto isWord = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  DenseSet<StringRef> read;
  for (const Line &line : lines) {
    StringRef rest = StringRef(line.text).take_front(line.text.find("/*"));
    if (!line.target.empty())
      rest = rest.split(" = ").second;
    while (!(rest = rest.drop_until(isWord)).empty()) {
      StringRef word = rest.take_while(isWord);
      bool isField = word.data() != line.text.data() && word.data()[-1] == '>';
      if (!isField)
        read.insert(word);
      rest = rest.drop_front(word.size());
    }
  }
  Text body;
  for (const Line &line : lines) {
    Text indent(2 * line.depth, ' ');
    if (!line.text.empty())
      body += indent + line.text + "\n";
    if (line.declares && !read.contains(line.target))
      body += indent + "(void)" + line.target + ";\n";
  }
  return body;
}

Text FunctionPrinter::print() {
  Text head = gpu ? gpuSignature() : signature();
  function.walk([&](kernel::StackOp op) { printStack(op); });
  if (function.getName() == modelName.str() + "_model")
    line("(void)onnxc_status_text; /* which would be unused in this file */");
  printBlock(function.front());
  if (ValueRange results = function.front().getTerminator()->getOperands();
      !results.empty())
    line(returnStatement(results));
  return head + " {\n" + finish() + "}\n\n";
}

} // namespace onnxc::emit::c
