//===- Windows.cpp - The geometry of convolutions and pools ---------------===//

#include "lowering/onnx-to-nn/ops/neural/Windows.h"

#include "lowering/onnx-to-nn/core/Helpers.h"

namespace onnxc::lowering {

Ints spatialAttribute(const Node &node, StringRef name, size_t count,
                      int64_t least) {
  Ints values = node.getInts(name);
  if (values.empty())
    return Ints(count, least);
  if (values.size() != count)
    fail(Problem::BadAttribute, "the attribute '" + name + "' has " +
                                    Twine(values.size()) + " values, not " +
                                    Twine(count));
  for (int64_t value : values)
    if (value < least || value > kUnbounded)
      fail(Problem::BadAttribute, "the attribute '" + name + "' holds " +
                                      Twine(value) + ", which is out of range");
  return values;
}

StringRef paddingRule(const Node &node) {
  if (node.getString("auto_pad", "").empty())
    return "NOTSET";
  return node.getChoice("auto_pad",
                        {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Window writtenWindow(const Node &node, Tensor x, Ints size) {
  requireRankAtLeast(x, 3, "the input");
  size_t rank = x.rank() - 2;
  if (size.size() != rank || *llvm::min_element(size) < 1)
    fail(Problem::ShapeMismatch, "a kernel of " + pretty(toShape(size)) +
                                     " does not fit the input " +
                                     pretty(x.shape()));
  Ints pads = paddingRule(node) == "NOTSET"
                  ? spatialAttribute(node, "pads", 2 * rank, 0)
                  : Ints(2 * rank, 0);
  return {std::move(size), spatialAttribute(node, "strides", rank, 1),
          spatialAttribute(node, "dilations", rank, 1),
          toShape(IntsRef(pads).take_front(rank)),
          toShape(IntsRef(pads).take_back(rank))};
}

void fitWindows(Window &window, size_t axis, const Extent &extent,
                const Extent &count) {
  Extent high = (count - 1) * window.strides[axis] + reach(window, axis) -
                extent - window.low[axis];
  // A dynamic amount may be negative: that keeps the result's extent simple.
  window.high[axis] = high.isConstant() ? max(high, 0) : high;
}

/// The padding before and after an axis, by a `rule` of SAME_*.
static std::pair<Extent, Extent> samePadding(StringRef rule,
                                             const Extent &extent,
                                             const Extent &reach,
                                             int64_t stride) {
  Extent total = max(reach - 1 - mod(extent - 1, stride), 0);
  Extent low = floorDiv(total + (rule == "SAME_LOWER" ? 1 : 0), 2);
  return {low, total - low};
}

Window paddedWindow(const Node &node, Tensor x, Ints size) {
  Window window = writtenWindow(node, x, std::move(size));
  StringRef rule = paddingRule(node);
  if (!rule.starts_with("SAME"))
    return window;
  Shape shape = x.shape();
  for (auto [axis, extent] : llvm::enumerate(ShapeRef(shape).drop_front(2))) {
    int64_t stride = window.strides[axis];
    window.low[axis] =
        samePadding(rule, extent, reach(window, axis), stride).first;
    fitWindows(window, axis, extent, ceilDiv(extent, stride));
  }
  return window;
}

Window dynamicWindow(const Node &node, Tensor x, ShapeRef size) {
  Window window = writtenWindow(node, x, Ints(size.size(), 1));
  window.size.clear();
  if (StringRef rule = paddingRule(node); rule.starts_with("SAME"))
    for (auto [axis, taps] : llvm::enumerate(size))
      std::tie(window.low[axis], window.high[axis]) = samePadding(
          rule, x.shape()[axis + 2], (taps - 1) * window.dilations[axis] + 1,
          window.strides[axis]);
  return window;
}

} // namespace onnxc::lowering
