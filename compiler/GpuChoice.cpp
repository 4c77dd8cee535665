//===- GpuChoice.cpp - Which GPU, and whether the model can run on it -----===//

#include "compiler/GpuChoice.h"

#include "codegen/target/Target.h"
#include "dialects/nn/Interface.h"
#include "dialects/nn/NN.h"
#include "dialects/onnx/ElementTypes.h"
#include "dialects/onnx/ONNX.h"
#include "runtime-support/onnxc_cuda.h"
#include "support/Diagnostics.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/TargetParser/Triple.h"

using namespace mlir;

namespace onnxc {

FailureOr<Gpu> findGpu(Location loc, StringRef name) {
  if (name != "native")
    return Gpu::get(loc, name);
  int32_t capability = onnxc_cuda_capability();
  if (!capability)
    return report(loc, Problem::NoDevice)
           << "--gpu native finds no GPU: " << Twine(onnxc_cuda_error());
  if (std::optional<Gpu> gpu = Gpu::bestFor(capability))
    return *gpu;
  return report(loc, Problem::NoDevice)
         << "this GPU, an sm_" << capability << ", is too old";
}

static bool holdsStrings(Type type) {
  if (auto optional = dyn_cast<onnxir::OptionalType>(type))
    return holdsStrings(optional.getElementType());
  if (auto sequence = dyn_cast<onnxir::SequenceType>(type))
    return holdsStrings(sequence.getElementType());
  return onnxir::elementTypeNumber(getElementTypeOrSelf(type)) ==
         ONNXC_TYPE_STRING;
}

static LogicalResult checkPorts(Location loc, StringRef side, ArrayAttr ports) {
  if (!ports)
    return success();
  bool isFine = true;
  for (auto port : ports.getAsRange<DictionaryAttr>()) {
    auto declared = port.getAs<TypeAttr>(nn::kDeclaredAttr);
    bool isMap = declared && isa<onnxir::MapType>(declared.getValue());
    if (isMap || (declared && holdsStrings(declared.getValue())))
      isFine = succeeded(report(loc, Problem::NotOnGpu)
                         << "the " << side << " '"
                         << port.getAs<StringAttr>(nn::kNameAttr).getValue()
                         << (isMap ? "' is a map" : "' holds strings"));
  }
  return success(isFine);
}

LogicalResult checkRunsOnGpu(ModuleOp module) {
  Location loc = UnknownLoc::get(module.getContext());
  Target host = Target::of(module);
  llvm::Triple triple(host.triple);
  if (!(triple.isOSLinux() || triple.isOSWindows()) || host.pointerBytes != 8)
    return report(loc, Problem::BadTarget)
           << "a GPU's host must be 64-bit Linux or Windows, not "
           << host.triple;
  bool isFine = true;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (auto op = function->getAttrOfType<StringAttr>(nn::kExternAttr))
      isFine = succeeded(report(loc, Problem::NotOnGpu)
                         << "the external operator " << op.getValue()
                         << " is a function of the host's");
    isFine &= succeeded(checkPorts(loc, "input", function.getArgAttrsAttr()));
    isFine &= succeeded(checkPorts(loc, "output", function.getResAttrsAttr()));
  }
  return success(isFine);
}

} // namespace onnxc
