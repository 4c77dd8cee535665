//===- Pack.h - Other weights for code that exists --------------*- C++ -*-===//
//
//     onnxc net.onnx -o net.so --weights external
//     onnxc pack tuned.onnx --like net.safetensors -o tuned.safetensors
//
// The first command leaves a *recipe* in the weights file: the options, the
// target, and a digest of the code. The second follows that recipe with the new
// model, up to where LLVM would begin. If it arrives at the same code, then the
// constants that it has laid out are right for that code, whatever any pass has
// concluded from the values of either model. If not, it refuses.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_COMPILER_PACK_PACK_H
#define ONNXC_COMPILER_PACK_PACK_H

#include "compiler/Compilation.h"

namespace onnxc::pack {

/// Notes in a module that has just been imported what a recipe needs of it.
void beginRecipe(mlir::ModuleOp module);

/// The recipe of a scheduled module; empty if none was begun.
std::string finishRecipe(mlir::ModuleOp module, const Options &options);

/// Writes the model's weights to `options.output`, for the code that the
/// weights file `like` was written with.
mlir::LogicalResult packWeights(Compilation &compilation, llvm::StringRef like);

} // namespace onnxc::pack

#endif // ONNXC_COMPILER_PACK_PACK_H
