//===- Header.cpp - The generated C header --------------------------------===//

#include "codegen/emit/interface/Header.h"

#include "codegen/emit/interface/Names.h"
#include "codegen/emit/interface/rules/Rules.h"
#include "dialects/onnx/ElementTypes.h"
#include "dialects/schedule/Schedule.h"
#include "runtime-support/onnxc_abi.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

constexpr llvm::StringLiteral kAbiText =
#include "codegen/emit/AbiText.inc"
    ;

/// The largest value of `extent`, if the user has bounded all that it uses.
std::optional<int64_t> largest(const Extent &extent) {
  bool isOpen = extent.anySymbol([](const nn::Atom &symbol) {
    return symbol.range.max >= nn::kUnbounded;
  });
  if (isOpen || extent.range().max >= int64_t{1} << 62)
    return std::nullopt;
  return extent.range().max;
}

/// A list of strings or of integers, in braces.
std::string initializerOf(Attribute list) {
  SmallVector<std::string> items;
  if (auto integers = dyn_cast<DenseI64ArrayAttr>(list))
    for (int64_t integer : integers.asArrayRef())
      items.push_back(std::to_string(integer));
  else
    for (StringRef text : cast<ArrayAttr>(list).getAsValueRange<StringAttr>())
      items.push_back(quoted(text));
  return "{" + llvm::join(items, ", ") + "}";
}

class HeaderPrinter {
public:
  HeaderPrinter(raw_ostream &os, const Interface &model)
      : os(os), model(model) {}
  void print(const Options &options, const Footprint &footprint);

private:
  template <typename T>
  void define(const Twine &name, const T &value) {
    os << "#define " << name << " " << value << "\n";
  }
  void declare(const Signature &function, StringRef comment) {
    os << "/* " << comment << " */\n" << function.str() << ";\n\n";
  }
  void printDims();
  void printPort(const Port &port, size_t index);
  void printMetadata();
  void printMemory(const Options &options, const Footprint &footprint);
  void printGpuRuns();
  void printFunctions();

  raw_ostream &os;
  const Interface &model;
};

void HeaderPrinter::printDims() {
  if (model.dims.empty())
    return;
  SmallVector<Rule, 0> rules = rulesOf(model);
  llvm::SetVector<StringRef> advice;
  for (const Rule &rule : rules)
    if (!rule.advice.empty())
      advice.insert(rule.advice);
  os << "/* The extents that are chosen at run time.";
  for (StringRef text : advice)
    os << "\n * Hint: " << text << ".";
  os << " */\ntypedef struct " << model.symbol("dims") << " {\n";
  for (auto [i, dim] : llvm::enumerate(model.dims)) {
    for (const Rule &rule : rules)
      if (rule.dims.front() == int32_t(i))
        os << "  /* Required: " << escaped(rule.text) << ". */\n";
    const nn::Atom &symbol = *dim.symbol.asSymbol();
    std::string axis = firstAxisOf(model, dim.symbol);
    os << "  int64_t " << dim.field << "; /* " << quoted(symbol.name) << ", "
       << symbol.range.min << " to " << symbol.range.max
       << (axis.empty() ? "" : ": ") << escaped(axis) << " */\n";
  }
  os << "} " << model.symbol("dims") << ";\n\n";
}

void HeaderPrinter::printPort(const Port &port, size_t index) {
  SmallVector<std::string> numbers;
  for (const Extent &extent : port.shape)
    numbers.push_back(std::to_string(extent.constant().value_or(-1)));
  os << "/* " << (port.isOutput ? "Output " : "Input ") << quoted(port.onnxName)
     << ": " << describeType(model, port);
  if (port.flags & ONNXC_TENSOR_MAP)
    os << "\n * Pass an ONNXC_TYPE_MAP whose data is two onnxc_tensor: the "
          "keys "
          "and the values.";
  if (port.isBoxed() && port.isOutput)
    os << "\n * The run allocates its data: give it back with "
       << model.freeTensor().name << ".";
  if (port.partner >= 0) {
    size_t first = port.isOutput ? 0 : model.inputCount();
    os << "\n * State: pass the same buffer as for "
       << quoted(model.ports[first + port.partner].onnxName) << ", laid out as "
       << escaped(nn::pretty(port.layout)) << ".";
  }
  os << " */\n";

  define(port.macro + "_INDEX", index);
  if (port.labels)
    define(port.macro + "_LABELS", initializerOf(port.labels));
  if (port.grid) {
    os << "/* An element q stands for SCALE * (q - ZERO_POINT). */\n";
    define(port.macro + "_SCALE", llvm::formatv("{0:e8}f", port.grid[0]));
    define(port.macro + "_ZERO_POINT",
           "(" + std::to_string(int(port.grid[1])) + ")");
  }
  if (port.hasRank)
    define(port.macro + "_RANK", port.shape.size());
  if (!numbers.empty())
    define(port.macro + "_SHAPE", "{" + llvm::join(numbers, ", ") + "}");
  Extent count = nn::product(port.partner < 0 ? port.shape : port.layout);
  if (count.isConstant() && !port.isBoxed()) {
    define(port.macro + "_COUNT", count.value());
    define(port.macro + "_BYTES", port.bytes.range().max);
  } else if (std::optional<int64_t> most = largest(count);
             most && !(port.flags & ONNXC_TENSOR_SEQUENCE) && port.hasRank) {
    define(port.macro + "_MAX_COUNT", *most);
  }
  os << "\n";
}

void HeaderPrinter::printMetadata() {
  for (const Metadatum &entry : model.metadata) {
    os << "/* The metadata " << quoted(entry.key) << ". */\n";
    define(entry.macro, quotedInPieces(entry.value, " \\\n  ") + "\n");
  }
}

void HeaderPrinter::printMemory(const Options &options,
                                const Footprint &footprint) {
  std::optional<int64_t> workspace = largestWorkspace(model);
  if (workspace) {
    os << "/* Enough workspace for one worker and any extents. */\n";
    define(model.macro("WORKSPACE_BYTES"), *workspace);
  } else {
    os << "/* " << model.macro("WORKSPACE_BYTES")
       << " needs extents that are bounded with --dim. */\n";
  }
  if (!options.workspaceSection.empty()) {
    os << "/* Runs that bring no workspace share a static one, in this "
          "section. */\n";
    define(model.macro("WORKSPACE_SECTION"), quoted(options.workspaceSection));
  }
  if (options.externalWeights) {
    os << "/* The context's weights must be the whole of this file. */\n";
    define(model.macro("WEIGHTS_FILE"), quoted(options.weightsName));
  } else {
    os << "/* The weights, which are in read-only memory. */\n";
  }
  define(model.macro("WEIGHTS_BYTES"), footprint.weightsBytes);
  if (footprint.codeBytes) {
    os << "/* Code and read-only data, without the C library's. */\n";
    define(model.macro("FLASH_BYTES"),
           footprint.codeBytes +
               (options.externalWeights ? 0 : footprint.weightsBytes));
    os << "/* The deepest stack of a run, without the C library's. */\n";
    define(model.macro("STACK_BYTES"), footprint.stackBytes);
    if (workspace) {
      os << "/* Workspace and stack; inputs and outputs are the caller's. */\n";
      define(model.macro("RAM_BYTES"), *workspace + footprint.stackBytes);
    }
  }
  os << "\n";
}

void HeaderPrinter::printGpuRuns() {
  os << "/* The GPU that this was compiled for. */\n";
  define(model.macro("GPU"), quoted(model.gpu->name) + "\n");
  declare(model.open(),
          "Uploads the weights, and puts a new handle in the context's `gpu`. "
          "Unless\n * `share` is NULL, the weights are those of its handle. A "
          "handle serves one\n * thread and one stream at a time.");
  declare(model.close(), "Waits for the GPU, and frees the context's handle.");
  declare(model.run(),
          "Enqueues a run on the context's stream. Tensors are dense, "
          "row-major and in\n * device memory, as is the workspace if the "
          "context has one. An onnxc_tensor\n * and its data are in host "
          "memory, and complete on return.");
  declare(model.wait(), "Waits for the stream, and reports what failed on "
                        "the device since last time.");
  declare(model.runOnHost(),
          "Runs on tensors in host memory, and waits. Without a handle, or "
          "with a NULL\n * context, it opens one for this run alone.");
  declare(model.error(), "What the driver or the shim had to say of this "
                         "thread's last failure, or \"\".");
}

void HeaderPrinter::printFunctions() {
  if (model.gpu)
    printGpuRuns();
  else
    declare(model.run(),
            "Runs the model. Tensors are dense and row-major, and an empty one "
            "may be\n * NULL. A NULL context means one thread and a workspace "
            "from the heap.");
  declare(model.workspaceQuery(),
          "The workspace that a run needs, at any alignment. SIZE_MAX for "
          "extents\n * that the model cannot take.");
  declare(model.shapeQuery(),
          "Writes the extents of the output with that _INDEX, and -1 for "
          "those that\n * depend on tensor values.");
  declare(model.freeTensor(),
          "Gives the data of an onnxc_tensor output back to the context's "
          "allocator.");
  declare(model.descriptor(), "Describes the model to a loader.");
  for (const auto &[function, op] : model.externs)
    declare(function,
            "Define this: it stands for " + quoted(op) +
                ".\n * It fills the data of the outputs, whose shapes are set, "
                "and returns 0,\n * or else fails the run. The node's "
                "attributes come as a JSON object.");
}

void HeaderPrinter::print(const Options &options, const Footprint &footprint) {
  // The guard keeps the name's case, as models may differ in that alone.
  std::string guard = "ONNXC_MODEL_" + model.name + "_H";
  os << "/* " << kGeneratedMarker << ": the C interface of " << model.name
     << ". Do not edit. */\n"
     << "#ifndef " << guard << "\n#define " << guard << "\n\n"
     << kAbiText << "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n";
  printDims();
  size_t inputs = model.inputCount();
  for (auto [i, port] : llvm::enumerate(model.ports))
    printPort(port, port.isOutput ? i - inputs : i);
  printMetadata();
  printMemory(options, footprint);
  printFunctions();
  os << "#ifdef __cplusplus\n}\n#endif\n\n#endif /* " << guard << " */\n";
}

} // namespace

std::string describeType(const Interface &model, const Port &port) {
  std::string element = onnxir::elementTypeName(port.type).str();
  if (port.flags & ONNXC_TENSOR_MAP)
    return (port.flags & ONNXC_TENSOR_STRING_KEYS ? "map from string to "
                                                  : "map from int64 to ") +
           element;
  auto extents = llvm::map_to_vector(port.shape, [&](const Extent &extent) {
    return model.followsFromDims(extent) ? escaped(extent.pretty()) : "?";
  });
  return std::string(port.flags & ONNXC_TENSOR_OPTIONAL ? "optional " : "") +
         (port.flags & ONNXC_TENSOR_SEQUENCE ? "sequence of " : "") + element +
         "[" + (port.hasRank ? llvm::join(extents, ", ") : "...") + "]";
}

std::optional<int64_t> largestWorkspace(const Interface &model) {
  return largest(substitute(model.workspaceBytes(), schedule::workers(), 1));
}

void printHeader(raw_ostream &os, const Interface &model,
                 const Options &options, const Footprint &footprint) {
  HeaderPrinter(os, model).print(options, footprint);
}

} // namespace onnxc::emit
