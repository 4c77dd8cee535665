//===- Lanes.cpp - A vector as the registers that hold it -----------------===//

#include "dialects/cuda/Lanes.h"

using namespace mlir;
using onnxc::kernel::Val;
using onnxc::kernel::ValsRef;

namespace onnxc::cuda {

Val joinLanes(ValsRef scalars) {
  if (scalars.size() == 1)
    return scalars.front();
  return scalars.front().code().make<vector::FromElementsOp>(
      VectorType::get(int64_t(scalars.size()), scalars.front().type()),
      llvm::map_to_vector(scalars, [](Val x) { return x.value(); }));
}

Val laneOf(Val vector, int64_t lane) {
  return kernel::extractLanes(vector, lane, 1);
}

Val eachLane(Val x, function_ref<Val(Val)> function) {
  return joinLanes(llvm::map_to_vector(
      llvm::seq(x.lanes()), [&](int64_t i) { return function(laneOf(x, i)); }));
}

Val approximate(Function function, Val x) {
  return eachLane(x, [&](Val lane) {
    return x.code().make<ApproximateOp>(function, lane.value());
  });
}

} // namespace onnxc::cuda
