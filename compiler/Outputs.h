//===- Outputs.h - The output and the files that go with it -----*- C++ -*-===//

#ifndef ONNXC_COMPILER_OUTPUTS_H
#define ONNXC_COMPILER_OUTPUTS_H

#include "codegen/emit/Emit.h"
#include "compiler/Options.h"

namespace onnxc {

/// What `options` ask of an output in `form`.
emit::Options emitOptions(const Options &options, emit::Form form);

} // namespace onnxc

#endif // ONNXC_COMPILER_OUTPUTS_H
