//===- Shim.cpp - The shim, as onnxc carries it for a GPU's sake ----------===//

#include "codegen/emit/interface/Shim.h"

#include "llvm/ADT/StringExtras.h"

using llvm::StringRef;

namespace onnxc::emit {
namespace {

constexpr uint8_t kArchive[] = {
#include "codegen/emit/ShimArchive.inc"
};

constexpr llvm::StringLiteral kDeclarations =
#include "codegen/emit/CudaDeclarations.inc"
    ;

constexpr llvm::StringLiteral kDefinitions =
#include "codegen/emit/CudaDefinitions.inc"
    ;

/// What the shim's files include of each other has been printed before them.
void printJoined(llvm::raw_ostream &os, StringRef text) {
  for (StringRef line : llvm::split(text, '\n'))
    if (!line.starts_with("#include \""))
      os << line << "\n";
}

} // namespace

StringRef shimArchive() { return llvm::toStringRef(llvm::ArrayRef(kArchive)); }

void printCudaShim(llvm::raw_ostream &os, bool withDefinitions) {
  if (withDefinitions)
    os << "#define ONNXC_CUDA_API static __attribute__((unused))\n\n";
  else // The PTX is one string.
    os << "#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n\n";
  printJoined(os, kDeclarations);
  if (withDefinitions)
    printJoined(os, kDefinitions);
}

} // namespace onnxc::emit
