//===- Resampling.cpp - Old forms of Resize and its kin -------------------===//

#include "compiler/onnx/upgrade/Upgrade.h"

using namespace mlir;

namespace onnxc::onnxir {

static StringRef modernMode(StringRef mode) {
  return llvm::StringSwitch<StringRef>(mode)
      .Cases({"bilinear", "trilinear"}, "linear")
      .Case("bicubic", "cubic")
      .Default(mode);
}

/// Resizes as all versions before 11 did: output `i` reads input `i / scale`.
static Value resizeFromCorner(Builder &b, Value x, Value scales, StringRef mode,
                              StringRef rounding) {
  return b.op(
      "Resize", {x, Value(), scales},
      {{"mode", b.getStringAttr(mode)},
       {"nearest_mode", b.getStringAttr(rounding)},
       {"coordinate_transformation_mode", b.getStringAttr("asymmetric")}});
}

static FailureOr<Values> upsample(OldNode &old) {
  Builder &b = old.b;
  Value scales = old.node.input(1);
  if (old.version == 1)
    scales = b.reals({1, 1, old.takeFloat("height_scale", 1),
                      old.takeFloat("width_scale", 1)});
  else if (old.version == 7)
    scales = b.reals(old.take<DenseF32ArrayAttr>("scales"));
  StringRef mode = modernMode(old.takeString("mode", "nearest"));
  return Values{resizeFromCorner(b, old.x(), scales, mode, "floor")};
}

/// Nearest rounded down on an axis that grows, and up on one that shrinks.
static Values resize10(OldNode &old) {
  Builder &b = old.b;
  Value scales = old.node.input(1);
  StringRef mode = modernMode(old.takeString("mode", "nearest"));
  auto known = dyn_cast_if_present<DenseElementsAttr>(constantValue(scales));
  bool onlyGrows =
      known && known.getElementType().isF32() &&
      llvm::all_of(known.getValues<float>(), [](float s) { return s >= 1; });
  if (mode != "nearest" || onlyGrows)
    return {resizeFromCorner(b, old.x(), scales, mode, "floor")};
  Value one = b.real(1);
  Value shrunk =
      resizeFromCorner(b, old.x(), b.op("Min", {scales, one}), mode, "ceil");
  return {
      resizeFromCorner(b, shrunk, b.op("Max", {scales, one}), mode, "floor")};
}

/// Version 11 had to write an empty tensor for an input that it did not use,
/// and exporters kept the habit.
static FailureOr<Values> resize(OldNode &old) {
  if (old.version == 10)
    return resize10(old);
  for (Value &input : llvm::drop_begin(old.node.inputs))
    if (ElementsAttr value = constantValue(input); value && value.empty())
      input = {};
  return old.build();
}

static FailureOr<Values> gridSample(OldNode &old) {
  old.set("mode", modernMode(old.takeString("mode", "bilinear")));
  return old.build();
}

static FailureOr<Values> roiAlign(OldNode &old) {
  old.set("coordinate_transformation_mode", "output_half_pixel");
  return old.build();
}

ArrayRef<Upgrade> resamplingUpgrades() {
  static constexpr Upgrade upgrades[] = {
      {"Upsample", allVersions, upsample},
      {"Resize", allVersions, resize},
      {"GridSample", 20, gridSample},
      {"RoiAlign", 16, roiAlign},
  };
  return upgrades;
}

} // namespace onnxc::onnxir
