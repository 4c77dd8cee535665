//===- TemporaryFolder.cpp - A folder that is not left behind -------------===//

#include "tools/onnxc/run/TemporaryFolder.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <atomic>
#include <unistd.h>

namespace onnxc {

static std::atomic<const TemporaryFolder *> innermost;

/// LLVM's createUniqueDirectory would replace each % in TMPDIR.
std::error_code TemporaryFolder::create(llvm::ArrayRef<llvm::StringRef> names) {
  llvm::SmallString<256> pattern;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, pattern);
  std::string made = (pattern + "/onnxc-XXXXXX").str();
  if (!mkdtemp(made.data()))
    return llvm::errnoAsErrorCode();
  folder = made;
  outer = innermost;
  innermost = this;
  for (llvm::StringRef name : names)
    files.emplace_back(folder + "/" + name.str());
  return {};
}

TemporaryFolder::~TemporaryFolder() {
  if (folder.empty())
    return;
  (void)llvm::sys::fs::remove_directories(folder);
  innermost = outer;
}

void TemporaryFolder::removeEmptyFolders() {
  for (const TemporaryFolder *each = innermost; each; each = each->outer)
    rmdir(each->folder.c_str());
}

} // namespace onnxc
