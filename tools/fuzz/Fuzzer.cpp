//===- Fuzzer.cpp - Feeds libFuzzer's bytes to all phases -----------------===//

#include "compiler/Compilation.h"

#include <sys/mman.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const int file = memfd_create("model", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) < 0)
    std::abort();
  onnxc::Options options;
  options.model = "/proc/self/fd/" + std::to_string(file);
  onnxc::Compilation compilation(options);
  // Any model may be refused, but not in silence and not for a fault of ours.
  if (failed(compilation.runThrough(onnxc::Phase::Schedule)) &&
      compilation.findings.has(onnxc::Problem::Internal)) {
    compilation.findings.print(llvm::errs(), /*everything=*/false);
    std::abort();
  }
  return 0;
}
