//===- DataFiles.cpp - Picks a tensor format by its extension -------------===//

#include "compiler/run/DataFiles.h"

#include "compiler/Findings.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace onnxc {

bool isDataFile(StringRef path) {
  return llvm::is_contained({".npy", ".npz", ".pb", ".safetensors"},
                            llvm::sys::path::extension(path));
}

FailureOr<std::vector<Data>> readDataFile(StringRef path, int32_t flags,
                                          MLIRContext *context) {
  Location loc = fileLocation(context, path);
  auto buffer = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!buffer)
    return report(loc, Problem::CannotRead) << buffer.getError().message();
  StringRef file = (*buffer)->getBuffer();
  if (path.ends_with(".npz"))
    return readNpz(file, loc);
  if (path.ends_with(".safetensors"))
    return readSafetensors(file, loc);
  FailureOr<Data> one =
      path.ends_with(".npy") ? readNpy(file, loc) : readPb(file, flags, loc);
  if (failed(one))
    return failure();
  return std::vector{std::move(*one)};
}

static FailureOr<std::string> encode(ArrayRef<Data> values, StringRef path,
                                     Location loc) {
  if (path.ends_with(".npz"))
    return writeNpz(values, loc);
  if (path.ends_with(".safetensors"))
    return writeSafetensors(values, loc);
  if (values.size() != 1)
    return report(loc, Problem::BadOption)
           << "this format holds one tensor, but the model gives "
           << values.size() << "; use .npz, .safetensors or --outputs";
  if (path.ends_with(".npy"))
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
