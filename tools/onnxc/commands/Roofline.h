//===- Roofline.h - The most that this machine can do -----------*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_COMMANDS_ROOFLINE_H
#define ONNXC_TOOLS_ONNXC_COMMANDS_ROOFLINE_H

#include "runtime-support/onnxc_abi.h"

#include <map>

namespace onnxc {

/// Rates a second, as measured on all of an executor's workers together.
class Roofline {
public:
  explicit Roofline(const onnxc_executor &executor);

  /// Of float32, with a multiply-add as two.
  double operationRate() const { return operations; }
  /// Of reading about `bytes` again and again, from whichever cache holds them.
  double byteRate(double bytes);
  /// What `byteRate` has measured, by size.
  const std::map<size_t, double> &byteRates() const { return bySize; }

private:
  const onnxc_executor &executor;
  double operations;
  std::map<size_t, double> bySize;
};

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_COMMANDS_ROOFLINE_H
