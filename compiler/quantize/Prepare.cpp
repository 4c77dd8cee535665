//===- Prepare.cpp - Checks quantization's options against a model --------===//

#include "compiler/quantize/Prepare.h"

#include "compiler/quantize/ProfileFile.h"
#include "dialects/onnx/Schemas.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/quantize/Layers.h"
#include "lowering/onnx/quantize/Quantize.h"

using namespace mlir;

namespace onnxc {

static LogicalResult checkKeepFloat(func::FuncOp main,
                                    ArrayRef<std::string> names) {
  SmallVector<Operation *> nodes = nodesOf(main);
  for (const std::string &name : names)
    if (onnxir::schemaHistory(name).empty() &&
        llvm::none_of(nodes, [&](auto *op) { return isNamedBy(op, name); }))
      return report(main.getLoc(), Problem::UnknownName)
             << "--keep-float names '" << name
             << "', which is neither a node of the model nor an operator";
  return success();
}

LogicalResult readCalibration(Compilation &compilation) {
  Options &options = compilation.options;
  func::FuncOp main = mainOf(compilation.module());
  if (!main)
    return success();
  if (failed(checkKeepFloat(main, options.quantize.keepFloat)))
    return failure();
  if (options.calibration.empty() || options.quantize.profile)
    return success();
  FailureOr<Profile> profile =
      readProfile(options.calibration, &compilation.context);
  if (failed(profile))
    return failure();
  auto digests = digestsOf(compilation.module());
  for (unsigned i = 0; i < main.getNumResults(); ++i) {
    auto name = main.getResultAttrOfType<StringAttr>(i, nn::kNameAttr);
    auto known = profile->digests.find(name ? name.strref() : "");
    if (known == profile->digests.end() ||
        known->second != digests[known->first])
      return report(fileLocation(&compilation.context, options.calibration),
                    Problem::WrongProfile)
             << "the profile was recorded for another model, "
             << (known == profile->digests.end()
                     ? "which had no tensor "
                     : "in which other nodes or weights gave ")
             << "'" << (name ? name.strref() : "") << "'";
  }
  options.quantize.profile = std::make_shared<Profile>(std::move(*profile));
  return success();
}

} // namespace onnxc
