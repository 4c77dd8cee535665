//===- Lanes.h - A vector as the registers that hold it ---------*- C++ -*-===//

#ifndef ONNXC_DIALECTS_CUDA_LANES_H
#define ONNXC_DIALECTS_CUDA_LANES_H

#include "dialects/cuda/Cuda.h"
#include "dialects/kernel/Code.h"

namespace onnxc::cuda {

/// A vector of the scalars, or the only one.
kernel::Val joinLanes(kernel::ValsRef scalars);
kernel::Val laneOf(kernel::Val vector, int64_t lane);
/// `function` of each lane, for what no instruction does to a whole vector.
kernel::Val eachLane(kernel::Val x,
                     llvm::function_ref<kernel::Val(kernel::Val)> function);
/// One instruction of the special function unit for each lane.
kernel::Val approximate(Function function, kernel::Val x);

} // namespace onnxc::cuda

#endif // ONNXC_DIALECTS_CUDA_LANES_H
