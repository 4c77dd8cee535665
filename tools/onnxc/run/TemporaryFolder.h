//===- TemporaryFolder.h - A folder that is not left behind -----*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_RUN_TEMPORARYFOLDER_H
#define ONNXC_TOOLS_ONNXC_RUN_TEMPORARYFOLDER_H

#include "llvm/Support/ToolOutputFile.h"

#include <list>

namespace onnxc {

/// A private folder in TMPDIR, which goes with this object. Those that exist at
/// one time must end in the reverse order of their creation.
class TemporaryFolder {
public:
  TemporaryFolder() = default;
  TemporaryFolder(const TemporaryFolder &) = delete;
  ~TemporaryFolder();

  /// Makes the folder, which may come to hold files with these names.
  std::error_code create(llvm::ArrayRef<llvm::StringRef> names);
  const std::string &path() const { return folder; }

  /// Removes the folders that are empty. A signal handler may call this.
  static void removeEmptyFolders();

private:
  std::string folder;
  std::list<llvm::CleanupInstaller> files;
  const TemporaryFolder *outer = nullptr;
};

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_RUN_TEMPORARYFOLDER_H
