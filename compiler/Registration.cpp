//===- Registration.cpp - The dialects and passes of onnxc ----------------===//

#include "compiler/Registration.h"

#include "codegen/cpu/Passes.h"
#include "codegen/emit/Emit.h"
#include "codegen/gpu/Passes.h"
#include "codegen/schedule/Passes.h"
#include "codegen/target/Target.h"
#include "compiler/inspect/ListOperators.h"
#include "compiler/onnx/read/FunctionBody.h"
#include "dialects/cuda/Cuda.h"
#include "dialects/kernel/Kernel.h"
#include "dialects/nn/NN.h"
#include "dialects/onnx/ONNX.h"
#include "dialects/schedule/Schedule.h"
#include "lowering/nn/Passes.h"
#include "lowering/onnx-to-nn/Passes.h"
#include "lowering/onnx/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace onnxc {

void registerDialects(DialectRegistry &registry) {
  registry
      .insert<arith::ArithDialect, func::FuncDialect, math::MathDialect,
              memref::MemRefDialect, scf::SCFDialect, vector::VectorDialect>();
  registry.insert<onnxir::ONNXDialect, nn::NNDialect, kernel::KernelDialect,
                  cpu::CpuDialect, gpu::GpuDialect, cuda::CudaDialect,
                  schedule::ScheduleDialect>();
  registry.addExtension(+[](MLIRContext *, onnxir::ONNXDialect *dialect) {
    dialect->functionReader = onnxir::readFunctionBody;
  });
  emit::registerDialects(registry);
}

static void registerFusion(StringRef name,
                           const std::shared_ptr<nn::FusionPolicy> &policy) {
  PassPipelineRegistration<>(name, "nn-fuse, with this back end's policy",
                             [policy](OpPassManager &passes) {
                               passes.addPass(nn::createFuse(policy, {}));
                             });
}

void registerPasses() {
  registerCanonicalizerPass();
  registerCSEPass();
  registerOnnxPasses();
  registerPass([] { return createLowerOnnxToNNPass(); });
  registerPass(createListOperatorsPass);
  registerPass(createSetTargetPass);
  emit::registerPasses();
  nn::registerNNPasses();
  cpu::registerCpuPasses();
  gpu::registerGpuPasses();
  schedule::registerSchedulePasses();
  registerFusion("cpu-fuse", cpu::createFusionPolicy());
  registerFusion("gpu-fuse", gpu::createFusionPolicy());
}

} // namespace onnxc
