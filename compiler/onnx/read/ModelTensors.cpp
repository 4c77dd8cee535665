//===- ModelTensors.cpp - A model's tensors, without copies ---------------===//

#include "compiler/onnx/read/ModelTensors.h"

#include "compiler/onnx/read/ModelFile.h"
#include "support/Diagnostics.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <filesystem>

using namespace mlir;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

namespace onnxc {
namespace {

class StringBuffer final : public llvm::MemoryBuffer {
public:
  explicit StringBuffer(std::string taken) : bytes(std::move(taken)) {
    init(bytes.data(), bytes.data() + bytes.size(), false);
  }
  BufferKind getBufferKind() const override { return MemoryBuffer_Malloc; }

private:
  std::string bytes;
};

/// Empty if there is no such file.
std::string realPath(const Twine &name) {
  SmallString<256> real;
  return fs::real_path(name, real) ? "" : real.str().str();
}

/// The folder of `file` and, if that is a symbolic link, of each file that it
/// leads to in turn. The file must exist, so the links end.
std::vector<std::string> foldersAlongLinks(StringRef file) {
  std::vector<std::string> folders;
  std::error_code isNoLink;
  for (std::filesystem::path at = file.str(); !isNoLink;
       at = at.parent_path() / std::filesystem::read_symlink(at, isNoLink))
    folders.push_back(at.parent_path());
  return folders;
}

bool isBelow(StringRef file, StringRef folder) {
  return file.consume_front(folder) &&
         (file.starts_with("/") || folder.ends_with("/"));
}

std::optional<StringRef> externalField(const onnx::TensorProto &tensor,
                                       StringRef key) {
  for (const auto &entry : tensor.external_data())
    if (entry.key() == key)
      return entry.value();
  return std::nullopt;
}

} // namespace

ModelTensors::ModelTensors(MLIRContext *context, StringRef modelPath)
    : TensorReader(context), folders(foldersAlongLinks(modelPath)) {
  for (const std::string &folder : folders) {
    std::string real = realPath(folder.empty() ? "." : folder);
    allowedFolders.push_back(real);
    // Hugging Face's cache links each file of a snapshot to a sibling folder.
    if (size_t at = real.rfind("/snapshots/"); at != std::string::npos)
      allowedFolders.push_back(realPath(real.substr(0, at) + "/blobs"));
  }
  llvm::erase(allowedFolders, "");
}

std::string ModelTensors::pathOf(StringRef location) const {
  auto within = [&](StringRef folder) {
    SmallString<256> joined(folder);
    path::append(joined, location);
    return joined.str().str();
  };
  for (StringRef folder : folders)
    if (fs::exists(within(folder)))
      return within(folder);
  return within(folders.front());
}

void ModelTensors::noteFilesOf(const onnx::GraphProto &graph) {
  for (const auto &tensor : graph.initializer())
    if (auto location = externalField(tensor, "location"))
      if (fs::is_regular_file(pathOf(*location)))
        files.insert(pathOf(*location));
}

onnxir::Bytes ModelTensors::takeRawData(const onnx::TensorProto &tensor) {
  return std::make_unique<StringBuffer>(
      std::move(*const_cast<onnx::TensorProto &>(tensor).mutable_raw_data()));
}

/// A model must not make us copy any file on the machine into the output.
FailureOr<std::string> ModelTensors::resolve(StringRef location,
                                             Location loc) const {
  auto refuse = [&] {
    return report(loc, Problem::ExternalData)
           << "external data '" << location << "' ";
  };
  SmallString<256> normal(location);
  path::remove_dots(normal, /*remove_dot_dot=*/true);
  if (normal.empty() || location.contains('\0'))
    return refuse() << "is not the name of a file";
  if (path::is_absolute(normal) || *path::begin(normal) == "..")
    return refuse() << "is outside the model's folder";
  std::string file = pathOf(location), real = realPath(file);
  if (real.empty())
    return refuse() << "is missing: there is no file " << file;
  if (llvm::none_of(allowedFolders,
                    [&](StringRef allowed) { return isBelow(real, allowed); }))
    return refuse() << "links to " << real << ", outside the model's folder";
  if (!fs::is_regular_file(real))
    return refuse() << "is not a regular file";
  return file;
}

FailureOr<onnxir::Bytes>
ModelTensors::readExternal(const onnx::TensorProto &tensor, size_t size,
                           Location loc) {
  StringRef location = externalField(tensor, "location").value_or("");
  auto refuse = [&] {
    return report(loc, Problem::ExternalData)
           << "external data '" << location << "' ";
  };
  FailureOr<std::string> file = resolve(location, loc);
  if (failed(file))
    return failure();
  files.insert(*file);

  uint64_t offset = 0, length = size;
  for (auto [key, number] : {std::pair("offset", &offset), {"length", &length}})
    if (auto text = externalField(tensor, key);
        text && text->getAsInteger(10, *number))
      return refuse() << "has the invalid " << key << " '" << *text << "'";
  if (length != size)
    return report(loc, Problem::BadTensor)
           << "its data has the wrong length: " << length
           << " bytes, where its shape needs " << size;

  uint64_t available = 0;
  if (std::error_code error = fs::file_size(*file, available))
    return refuse() << "cannot be read: " << error.message();
  if (available < 1024)
    if (auto whole = llvm::MemoryBuffer::getFile(*file);
        whole && isLfsPointer((*whole)->getBuffer()))
      return report(loc, Problem::LfsPointer)
             << "external data '" << location << "' is a Git LFS pointer";
  if (offset > available || size > available - offset)
    return refuse() << "is too short: it ends after " << available << " bytes";
  auto bytes = llvm::MemoryBuffer::getFileSlice(*file, size, offset);
  if (!bytes)
    return refuse() << "cannot be read: " << bytes.getError().message();
  return std::move(*bytes);
}

} // namespace onnxc
