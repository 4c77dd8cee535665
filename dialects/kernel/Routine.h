//===- Routine.h - Builds nn.routine from a loop nest -----------*- C++ -*-===//

#ifndef ONNXC_DIALECTS_KERNEL_ROUTINE_H
#define ONNXC_DIALECTS_KERNEL_ROUTINE_H

#include "dialects/kernel/Code.h"
#include "dialects/nn/Builder.h"

namespace onnxc::kernel {

/// What the body of a routine works with. Any extent that is valid where the
/// routine stands can be used in its code.
struct RoutineScope {
  Code &code;
  llvm::SmallVector<Buffer> inputs, outputs;
  Extent item;
};

/// Work that no other primitive expresses. `body` runs for each of `items`,
/// perhaps in parallel. Outputs start undefined; scratch memory is an output
/// that nobody reads. A running sum along the rows of `x`:
///
///     routine(b, {x}, {x.value().getType()}, rows, [&](RoutineScope &s) {
///       Variable total(s.code.get(0, b.getF32Type()));
///       s.code.loop(columns, [&](Extent i) {
///         total.set(total.get() + s.inputs[0].load(s.item * columns + i));
///         s.outputs[0].store(s.item * columns + i, total.get());
///       });
///     });
nn::Tensors routine(nn::Builder &builder, nn::TensorsRef inputs,
                    mlir::TypeRange outputs, const Extent &items,
                    llvm::function_ref<void(RoutineScope &)> body);

} // namespace onnxc::kernel

#endif // ONNXC_DIALECTS_KERNEL_ROUTINE_H
