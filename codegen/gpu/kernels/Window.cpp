//===- Window.cpp - Depthwise convolution and pooling ---------------------===//
//
// A thread computes a vector of channels, for a run of neighbouring pixels
// along the last spatial axis:
//
//     for each tap of the window:
//       for each pixel of the run:
//         sums[pixel] += input[pixel * stride + tap] * weights[tap]
//
// The windows of a run overlap, and an input that they share is loaded once.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Team.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

class WindowGenerator {
public:
  template <typename Op>
  WindowGenerator(KernelContext &context, Op op, Value weights, Fn fn)
      : context(context), code(context.code), input(op.getInput()),
        weights(weights), combine{fn, elementTypeOf(op)},
        window(op.getWindow()), strides(op.getStrides()),
        dilations(op.getDilations()), low(op.getLow()),
        outShape(shapeOf(op.getType())), identity(combine.identity(code)),
        run(context.config.getRun()) {}

  void emit() {
    Shape grid = outShape;
    Extent length = grid.end()[-2];
    int64_t width = context.config.getWidth();
    grid.back() = floorDiv(grid.back(), width);
    grid.end()[-2] = ceilDiv(length, run);

    Team team(context, product(grid));
    lanes = Lanes::first(code, width, width);
    first = delinearize(team.item.index, grid);
    first.back() = first.back() * width + lanes.lane;
    first.end()[-2] *= run;
    SmallVector<Result> results;
    for (auto [i, sum] :
         llvm::enumerate(emitTaps({}, Vals(run, identity.spread(width))))) {
      Shape index = first;
      Clamped position = clampBelow(code, index.end()[-2] + int64_t(i), length);
      index.end()[-2] = position.index;
      results.push_back({index, sum, position.inRange & team.item.inRange});
    }
    context.finish(results, lanes);
  }

private:
  /// Goes over the window's axes from `taps.size()` on; `taps` has the position
  /// on the axes before those.
  Vals emitTaps(const Shape &taps, Vals sums) const {
    size_t axis = taps.size();
    auto with = [&](const Extent &tap) {
      Shape more = taps;
      more.push_back(tap);
      return more;
    };
    if (axis == window.size())
      return emitLine(taps, 1, sums);
    if (int64_t(axis) < context.config.getWindowLoops())
      return code.loop(window[axis], sums,
                       [&](const Extent &tap, ValsRef carried) {
                         return emitTaps(with(tap), Vals(carried));
                       });
    if (axis + 1 == window.size())
      return emitLine(with(0), window[axis], sums);
    for (int64_t tap = 0; tap < window[axis]; ++tap)
      sums = emitTaps(with(tap), sums);
    return sums;
  }

  /// Adds `count` taps along the last axis, from `taps` on, to each of `sums`.
  Vals emitLine(Shape taps, int64_t count, Vals sums) const {
    // The inputs so far, by their distance from the first.
    llvm::SmallDenseMap<int64_t, Val> loaded;
    Extent start = taps.back();
    for (int64_t tap = 0; tap < count; ++tap) {
      taps.back() = start + tap;
      Shape index = taps;
      index.append({0, first.back()});
      Val weight =
          weights ? context.tensors->read(weights, index, lanes) : Val();
      for (auto [i, sum] : llvm::enumerate(sums)) {
        int64_t shift = int64_t(i) * strides.back();
        Val &x = loaded[shift + tap * dilations.back()];
        x = x ? x : read(taps, shift);
        sum = weight ? fma(x, weight, sum) : combine(sum, x);
      }
    }
    return sums;
  }

  /// The input `shift` pixels past the one under `taps` of the run's first
  /// window. In the padding, it loads a pixel of the image and discards it.
  Val read(ShapeRef taps, int64_t shift) const {
    Shape shape = shapeOf(input), index = first;
    Val isInside = code.get(1, code.getI1Type());
    for (auto [axis, tap] : llvm::enumerate(taps)) {
      Extent &position = index[axis + 1];
      const Extent &limit = shape[axis + 1];
      position = position * strides[axis] + tap * dilations[axis] - low[axis] +
                 (axis + 1 == taps.size() ? shift : 0);
      Val fits =
          code.lessEqual(0, position) & code.lessEqual(position + 1, limit);
      if (kernel::knownTruth(fits) != true)
        position = code.name(select(fits, position, 0), max(limit, 1));
      isInside = isInside & fits;
    }
    auto load = [&] {
      return Vals{select(isInside, context.tensors->read(input, index, lanes),
                         identity)};
    };
    // An empty image has no pixel to load.
    Extent pixels = product(ShapeRef(shape).drop_front().drop_back());
    return code.choose(code.lessEqual(1, pixels), load,
                       [&] { return Vals{identity}; })[0];
  }

  KernelContext &context;
  Code &code;
  Value input, weights;
  Combiner combine;
  ArrayRef<int64_t> window, strides, dilations;
  Shape low, outShape;
  Val identity;
  int64_t run;
  Lanes lanes;
  /// The index of the run's first output.
  Shape first;
};

} // namespace

void slideWindow(KernelContext &context, Operation *op) {
  if (auto pool = dyn_cast<PoolOp>(op))
    return WindowGenerator(context, pool, nullptr, pool.getCombine()).emit();
  auto conv = cast<ConvOp>(op);
  WindowGenerator(context, conv, conv.getWeights(), Fn::Add).emit();
}

} // namespace onnxc::gpu
