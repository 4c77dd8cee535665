//===- Overwriting.h - Kernels that can write over their inputs -*- C++ -*-===//
//
// A kernel that finishes its pixels in order soon has no more use for the start
// of its input. So its result can overlap the input, if it begins early enough:
//
//     input            |-------------------------|
//     result   |-------------------------|
//              <-lead->
//
// For a 3x3 convolution the lead is little more than a row. An input that is
// read at the result's own index, such as a residual, has a lead of 0.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_OVERWRITING_H
#define ONNXC_CODEGEN_CPU_KERNELS_OVERWRITING_H

#include "codegen/cpu/Config.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace onnxc::cpu {

/// Notes the leads on the arguments of `function`, which computes `kernel` and
/// is run by one worker; see schedule/Overlaps.h.
void noteLeads(nn::KernelOp kernel, llvm::ArrayRef<ConfigAttr> configs,
               mlir::func::FuncOp function);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_OVERWRITING_H
