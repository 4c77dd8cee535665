//===- Source.cpp - The file around the functions -------------------------===//

#include "codegen/emit/c/Source.h"

#include "codegen/emit/c/Function.h"
#include "codegen/emit/interface/Names.h"
#include "codegen/emit/interface/Shim.h"
#include "codegen/target/Microcontroller.h"
#include "dialects/nn/NN.h"
#include "dialects/onnx/ElementTypes.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

using c::Text;

constexpr llvm::StringLiteral kGnuPreamble = R"(
#ifndef __GNUC__
#error "this needs GCC or Clang: generate with --portable for others"
#endif
#define RESTRICT __restrict
/* A compiler cannot see which lanes and trips the extents rule out. */
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Waggressive-loop-optimizations"
#endif
)";

constexpr llvm::StringLiteral kPortablePreamble = R"(
#ifdef __cplusplus
#define RESTRICT
#else
#define RESTRICT restrict
#endif
)";

constexpr llvm::StringLiteral kCommonPreamble = R"(
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__)
/* Buffers that are empty, or only read, may have one address. */
#pragma GCC diagnostic ignored "-Wrestrict"
#endif
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
/* GCC would otherwise fuse a product with a sum in a later statement. */
#pragma GCC optimize("fp-contract=off")
#endif
#ifdef __GNUC__
/* A model's metadata may be longer than the least that C guarantees. */
#pragma GCC diagnostic ignored "-Woverlength-strings"
/* A maximum starts from the least number of its type. */
#pragma GCC diagnostic ignored "-Wtype-limits"
#endif
#ifdef __FAST_MATH__
#error "the kernels rely on exact rounding: compile without -ffast-math"
#endif
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the weights are little-endian"
#endif

)";

constexpr llvm::StringLiteral kFirmwarePreamble =
    R"(/* Under -ffreestanding, each bit cast, unaligned word and sign would be a call. */
#undef memcpy
#undef fabsf
#undef copysignf
#define memcpy __builtin_memcpy
#define fabsf __builtin_fabsf
#define copysignf __builtin_copysignf
#ifndef __clang__
/* GCC would move a tile's loads to the front, and spill them. */
#pragma GCC optimize("no-schedule-insns")
#endif

)";

constexpr llvm::StringLiteral kCudaPreamble = R"(#include <math.h>
#include <stdint.h>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < {0}0
#error "these kernels are for {1}: compile with -arch={1}"
#endif
#ifdef __NVCC__
/* Warnings of what lies in branches that are never taken. */
#pragma nv_diag_suppress 39, 61, 63, 68, 111, 128, 175, 186, 549, 550
#endif
)";

constexpr llvm::StringLiteral kFindKernel =
    R"(static int {0}(void **function, const void *kernel) {{
  return (int)cudaGetFuncBySymbol((cudaFunction_t *)function, kernel);
}

)";

/// `nvcc -arch=sm_90` takes the source for sm_90a too, but leaves traps in the
/// place of wgmma. The host can learn that only from the code on the device.
constexpr llvm::StringLiteral kFindHopperKernel =
    R"(#ifdef __CUDA_ARCH_FEAT_SM90_ALL
__device__ int {0}_has_wgmma = 1;
#else
__device__ int {0}_has_wgmma = 0;
#endif

static int {0}(void **function, const void *kernel) {{
  int has_wgmma = 0;
  cudaMemcpyFromSymbol(&has_wgmma, {0}_has_wgmma, sizeof has_wgmma);
  return !has_wgmma || cudaGetFuncBySymbol((cudaFunction_t *)function, kernel);
}

)";

/// The header that has the intrinsics of an architecture.
StringRef headerFor(StringRef condition) {
  return llvm::StringSwitch<StringRef>(condition)
      .Case(c::kIsX86, "immintrin.h")
      .Case(c::kHasDsp, "arm_acle.h")
      .Case(c::kHasHelium, "arm_mve.h")
      .Default("arm_neon.h");
}

void printPrelude(raw_ostream &os, const c::Prelude &prelude) {
  for (const auto *group : {&prelude.types, &prelude.macros}) {
    for (const Text &definition : llvm::make_second_range(*group))
      os << definition << "\n";
    os << "\n";
  }
  if (!prelude.instructions.empty()) {
    os << "#ifndef ONNXC_EMULATION\n";
    for (const auto &[head, body] : prelude.instructions)
      os << head << " {\n" << body << "}\n\n";
    os << "#endif\n\n";
  }
  for (const auto &[condition, shortcuts] : prelude.shortcuts) {
    os << "#if " << condition << "\n#include <" << headerFor(condition)
       << ">\n";
    for (const auto &shortcut : llvm::make_second_range(shortcuts))
      os << "#define " << shortcut.head << " " << shortcut.fast << "\n";
    os << "#else\n";
    for (const auto &shortcut : llvm::make_second_range(shortcuts))
      os << "#define " << shortcut.head << " (" << shortcut.general << ")\n";
    os << "#endif\n\n";
  }
}

Text initializer(SymbolTable &symbols, Attribute value,
                 StringRef separator = ", ") {
  if (auto list = dyn_cast<ArrayAttr>(value))
    return "{" +
           llvm::join(llvm::map_range(list,
                                      [&](Attribute item) {
                                        return initializer(symbols, item);
                                      }),
                      separator) +
           "}";
  if (auto symbol = dyn_cast<FlatSymbolRefAttr>(value)) {
    Operation *target = symbols.lookup(symbol.getValue());
    return (target && cuda::isKernel(target) ? "(const void *)" : "") +
           symbol.getValue().str();
  }
  if (auto text = dyn_cast<StringAttr>(value))
    return quotedInPieces(text.getValue(), "\n     ");
  if (auto number = dyn_cast<IntegerAttr>(value))
    return std::to_string(number.getInt());
  return "NULL";
}

/// The nodes that a kernel was made for, and the tensor behind each pointer.
Text describeKernel(func::FuncOp kernel) {
  Text text = describeNodes(kernel.getLoc());
  for (unsigned i = 0; i < kernel.getNumArguments(); ++i) {
    auto attribute = kernel.getArgAttrOfType<TypeAttr>(i, "kernel.tensor");
    if (!attribute)
      continue;
    Type tensor = attribute.getValue();
    text += c::format("\n *   p{0}: {1}{2}", i,
                      onnxir::elementTypeName(onnxir::elementTypeNumber(
                          getElementTypeOrSelf(tensor))),
                      escaped(nn::pretty(nn::shapeOf(tensor))));
  }
  return text.empty() ? "" : "/* " + text + " */\n";
}

/// Dead values would be unused variables.
void eraseDeadOps(func::FuncOp function) {
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumRegions() == 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

Text functionText(c::Prelude &prelude, SymbolTable &symbols,
                  func::FuncOp function, StringRef modelName, bool portable) {
  eraseDeadOps(function);
  return describeKernel(function) +
         c::FunctionPrinter(prelude, symbols, function, modelName, portable)
             .print();
}

/// Compilers take strings many times faster than numbers. In C99 they are short
/// rows of one array; C++ wants room for a terminator, so there they join up.
void printWeights(raw_ostream &os, const Interface &model, Weights &weights,
                  const Options &options) {
  bool portable = options.portable;
  Text section = options.weightsSection.empty()
                     ? ""
                     : ", section(" + quoted(options.weightsSection) + ")";
  constexpr int64_t kRow = 4000;
  int64_t size = weights.size(), lineBytes = size < (1 << 20) ? 25 : 1000;
  if (portable)
    os << "#ifdef __cplusplus\n#define ROWS [" << size + 1
       << "]\n#define NEXT\n#else\n#define ROWS [" << size / kRow + 1 << "]["
       << kRow << "]\n#define NEXT ,\n#endif\n"
       << "static const union {\n  char bytes ROWS;\n  double alignment;\n} "
       << model.symbol("data") << " = {{\n\"";
  else
    os << "__extension__ static const char " << model.symbol("data") << "["
       << size + 1 << "] __attribute__((aligned(64)" << section << ")) =\n\"";

  int64_t position = 0;
  bool endsInEscape = false;
  weights.drain([&](StringRef chunk) {
    for (unsigned char byte : chunk) {
      if (position && position % lineBytes == 0) {
        os << (portable && position % kRow == 0 ? "\" NEXT\n\"" : "\"\n\"");
        endsInEscape = false;
      }
      ++position;
      bool isPlain = llvm::isPrint(byte) && byte != '"' && byte != '\\' &&
                     byte != '?' && !(endsInEscape && llvm::isDigit(byte));
      const char octal[] = {'\\', char('0' + byte / 64),
                            char('0' + byte / 8 % 8), char('0' + byte % 8)};
      size_t zeros = byte < 8 ? 2 : byte < 64 ? 1 : 0;
      if (isPlain)
        os << byte;
      else
        (os << '\\').write(octal + 1 + zeros, 3 - zeros);
      endsInEscape = !isPlain && zeros;
    }
  });
  os << (portable ? "\"}};" : "\";") << "\n\nstatic const void *"
     << model.symbol("weights") << "(void) { return &" << model.symbol("data")
     << "; }\n";
}

} // namespace

void limitTargetsToC(ModuleOp module, bool portable) {
  if (Target target = Target::of(module); portable) {
    limitToPlainC(target);
    target.attachTo(module);
  }
  // Elsewhere C has plain vectors alone, so there is nothing to ask of the CPU.
  if (Target target = Target::of(module); !target.isX86())
    return setLevels(
        module, *Target::get(module.getLoc(), {target.triple, "", "", ""}));
  bool hasDots =
      module.walk([](kernel::DotOp) { return WalkResult::interrupt(); })
          .wasInterrupted();
  auto limited = [&](Target target) {
    SmallVector<Text> features;
    for (const char *name : {"ssse3", "sse4.2", "avx", "avx2", "fma", "avx512f",
                             "avx512vl", "avx512bw", "avx512dq"})
      if (!portable && target.has(name))
        features.push_back(Text("+") + name);
    // Older compilers lack these, so only models that use them ask for them.
    for (const char *name : {"avxvnni", "avx512vnni", "avx512bf16"})
      if (!portable && hasDots && target.has(name))
        features.push_back(Text("+") + name);
    target.cpu = "x86-64";
    target.features = llvm::join(features, ",");
    return target;
  };
  setLevels(module, llvm::map_to_vector<1>(levelsOf(module), limited));
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    if (Target::isAttachedTo(function))
      limited(Target::of(function)).attachTo(function);
  limited(Target::of(module)).attachTo(module);
}

void printGpuKernels(raw_ostream &os, ModuleOp module) {
  c::Prelude prelude;
  SymbolTable symbols(module);
  Text kernels;
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    if (cuda::isKernel(function))
      kernels +=
          functionText(prelude, symbols, function, "", /*portable=*/false);
  Gpu gpu = *Gpu::of(module);
  os << c::format(kCudaPreamble.data(), gpu.capability, gpu.name);
  printPrelude(os, prelude);
  os << kernels;
}

void printSource(raw_ostream &os, ModuleOp module, const Interface &model,
                 Weights &weights, const Options &options,
                 const Footprint &footprint) {
  c::Prelude prelude;
  SymbolTable symbols(module);
  Text body;
  for (Operation &op : module.getOps()) {
    if (auto global = dyn_cast<host::GlobalOp>(op)) {
      bool isList = isa<ArrayAttr>(global.getValues()[0]);
      body += c::format(
          "static const {0} {1}[] ={2}{3};\n\n", global.getElement(),
          global.getSymName(), isList ? "\n   " : " ",
          initializer(symbols, global.getValues(), isList ? ",\n    " : ", "));
    } else if (auto function = cast<func::FuncOp>(op);
               !function.isDeclaration() && !cuda::isKernel(function)) {
      body += functionText(prelude, symbols, function, model.name,
                           options.portable);
    } else if (function.getName() == model.symbol("find_kernel")) {
      StringRef text =
          model.gpu->hasGroupMma() ? kFindHopperKernel : kFindKernel;
      body += c::format(text.data(), function.getName());
    }
  }
  bool hasWeights =
      module.walk([](host::WeightsOp) { return WalkResult::interrupt(); })
          .wasInterrupted();

  os << "/* " << kGeneratedMarker << ": the model " << model.name
     << ", with a copy of its header. Do not edit. */\n\n";
  printHeader(os, model, options, footprint);
  os << "\n#include <math.h>\n#include <stdlib.h>\n#include <string.h>\n"
     << (options.portable ? kPortablePreamble : kGnuPreamble)
     << kCommonPreamble;
  if (!options.portable && Microcontroller::of(module))
    os << kFirmwarePreamble;
  bool isCuda = options.form == Form::Cuda;
  if (isCuda)
    printGpuKernels(os, module);
  if (model.gpu)
    printCudaShim(os, /*withDefinitions=*/isCuda);
  printPrelude(os, prelude);
  if (hasWeights)
    os << "static const void *" << model.symbol("weights") << "(void);\n\n";
  os << body;
  if (hasWeights)
    printWeights(os, model, weights, options);
}

} // namespace onnxc::emit
