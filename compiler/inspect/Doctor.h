//===- Doctor.h - Finds all that is wrong with a model, or slow -*- C++ -*-===//

#ifndef ONNXC_COMPILER_INSPECT_DOCTOR_H
#define ONNXC_COMPILER_INSPECT_DOCTOR_H

#include "compiler/Compilation.h"

namespace onnxc {

/// Takes the model as far as it will go, and adds advice to the findings.
void examine(Compilation &compilation);

} // namespace onnxc

#endif // ONNXC_COMPILER_INSPECT_DOCTOR_H
