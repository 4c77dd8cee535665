//===- EsModule.cpp - The JavaScript around a .wasm -----------------------===//
//
// The loader reads all that it needs from the model's descriptor, so its text
// is the same for every model. Only the types name the inputs and outputs.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/web/EsModule.h"

#include "codegen/emit/Files.h"
#include "codegen/emit/interface/Header.h"
#include "codegen/emit/interface/Names.h"
#include "runtime-support/onnxc_abi.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

constexpr llvm::StringLiteral kLoader =
#include "codegen/emit/Loader.inc"
    ;

constexpr llvm::StringLiteral kTypes =
#include "codegen/emit/LoaderTypes.inc"
    ;

/// The URL of a file beside the module, in the form that bundlers look for.
std::string urlOf(StringRef file) {
  std::string url = "new URL(\"./";
  for (char c : file)
    url += llvm::isAlnum(c) || StringRef("-._").contains(c)
               ? std::string(1, c)
               : "%" + llvm::toHex(uint8_t(c));
  return url + "\", import.meta.url)";
}

StringRef arrayOf(int32_t type) {
  switch (type) {
  case ONNXC_TYPE_FLOAT:
    return "Float32Array";
  case ONNXC_TYPE_DOUBLE:
    return "Float64Array";
  case ONNXC_TYPE_INT8:
    return "Int8Array";
  case ONNXC_TYPE_INT16:
    return "Int16Array";
  case ONNXC_TYPE_INT32:
    return "Int32Array";
  case ONNXC_TYPE_INT64:
    return "BigInt64Array";
  case ONNXC_TYPE_UINT16:
  case ONNXC_TYPE_FLOAT16:
  case ONNXC_TYPE_BFLOAT16:
    return "Uint16Array";
  case ONNXC_TYPE_UINT32:
    return "Uint32Array";
  case ONNXC_TYPE_UINT64:
    return "BigUint64Array";
  case ONNXC_TYPE_STRING:
    return "string[]";
  default:
    return "Uint8Array";
  }
}

/// What `data` may be in an input.
std::string inputDataOf(int32_t type) {
  std::string data = arrayOf(type).str();
  if (type == ONNXC_TYPE_UINT8) // As a canvas gives its pixels.
    data += " | Uint8ClampedArray";
  if (type == ONNXC_TYPE_BOOL)
    return data + " | readonly boolean[]";
  bool holdsNumbers = type < ONNXC_TYPE_BFLOAT16 && type != ONNXC_TYPE_STRING &&
                      type != ONNXC_TYPE_FLOAT16;
  return holdsNumbers ? data + " | readonly (number | bigint)[]" : data;
}

std::string typeScriptOf(const Port &port) {
  if (port.flags & ONNXC_TENSOR_MAP)
    return llvm::formatv(
        "Map<{0}, {1}>",
        port.flags & ONNXC_TENSOR_STRING_KEYS ? "string" : "number | bigint",
        port.type == ONNXC_TYPE_STRING ? "string" : "number | bigint");
  std::string type = port.isOutput
                         ? "Tensor<" + arrayOf(port.type).str() + ">"
                         : "InputTensor<" + inputDataOf(port.type) + ">";
  return type + (port.flags & ONNXC_TENSOR_SEQUENCE ? "[]" : "") +
         (port.flags & ONNXC_TENSOR_OPTIONAL ? " | null" : "");
}

void printPorts(raw_ostream &os, const Interface &model, bool outputs) {
  os << "export interface " << (outputs ? "Outputs" : "Inputs") << " {\n";
  for (const Port &port : model.ports) {
    if (port.isOutput != outputs)
      continue;
    bool mayBeLeftOut =
        !outputs && (port.partner >= 0 || port.flags & ONNXC_TENSOR_OPTIONAL);
    StringRef name = port.onnxName;
    os << "  /** " << describeType(model, port) << " */\n  "
       << llvm::json::Value(
              llvm::json::isUTF8(name) ? name.str() : llvm::json::fixUTF8(name))
       << (mayBeLeftOut ? "?: " : ": ") << typeScriptOf(port) << ";\n";
  }
  os << "}\n\n";
}

} // namespace

LogicalResult writeEsModule(Location loc, const Interface &model,
                            const Options &options, const Paths &paths) {
  for (const Port &port : model.ports)
    if (port.partner >= 0 && port.type == ONNXC_TYPE_STRING)
      return report(loc, Problem::BadState)
             << "'" << port.onnxName
             << "' holds strings, which an ES module cannot keep as state";
  auto printModule = [&](raw_ostream &os) {
    os << "// " << kGeneratedMarker << ": the model " << model.name
       << " as an ES module. Do not edit.\n\n"
       << "const NAME = \"" << model.name << "\";\n"
       << "const WASM_URL = "
       << urlOf(llvm::sys::path::stem(options.codeName).str() + ".wasm")
       << ";\nconst WEIGHTS_URL = "
       << (options.externalWeights ? urlOf(options.weightsName) : "null")
       << ";\n\n"
       << kLoader;
  };
  auto printTypes = [&](raw_ostream &os) {
    os << "// " << kGeneratedMarker << ": the types of the model " << model.name
       << ". Do not edit.\n\n";
    printPorts(os, model, /*outputs=*/false);
    printPorts(os, model, /*outputs=*/true);
    os << kTypes;
  };
  return success(succeeded(writeFile(loc, paths.code, printModule)) &&
                 succeeded(writeFile(loc, paths.types, printTypes)));
}

} // namespace onnxc::emit
