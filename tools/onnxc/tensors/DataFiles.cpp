//===- DataFiles.cpp - Picks a tensor format by its extension -------------===//

#include "tools/onnxc/tensors/DataFiles.h"

#include "compiler/Findings.h"
#include "support/Extension.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;

namespace onnxc {

bool isDataFile(StringRef path) {
  return llvm::is_contained({".npy", ".npz", ".pb", ".safetensors"},
                            extensionOf(path));
}

FailureOr<std::vector<Data>> readDataFile(StringRef path, int32_t flags,
                                          MLIRContext *context) {
  Location loc = fileLocation(context, path);
  auto buffer = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!buffer)
    return report(loc, Problem::CannotRead) << buffer.getError().message();
  StringRef file = (*buffer)->getBuffer();
  if (extensionOf(path) == ".npz")
    return readNpz(file, loc);
  if (extensionOf(path) == ".safetensors")
    return readSafetensors(file, loc);
  FailureOr<Data> one = extensionOf(path) == ".npy" ? readNpy(file, loc)
                                                    : readPb(file, flags, loc);
  if (failed(one))
    return failure();
  return std::vector{std::move(*one)};
}

static FailureOr<std::string> encode(ArrayRef<Data> values, StringRef path,
                                     Location loc) {
  if (extensionOf(path) == ".npz")
    return writeNpz(values, loc);
  if (extensionOf(path) == ".safetensors")
    return writeSafetensors(values, loc);
  if (values.size() != 1)
    return report(loc, Problem::BadOption)
           << "this format holds one tensor, but the model gives "
           << values.size() << "; use .npz, .safetensors or --outputs";
  if (extensionOf(path) == ".npy")
    return writeNpy(values.front(), loc);
  return writePb(values.front());
}

LogicalResult writeDataFile(ArrayRef<Data> values, StringRef path,
                            raw_ostream &os, MLIRContext *context) {
  FailureOr<std::string> file =
      encode(values, path, fileLocation(context, path));
  if (succeeded(file))
    os << *file;
  return success(succeeded(file));
}

} // namespace onnxc
