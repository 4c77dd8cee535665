//===- Window.cpp - Depthwise convolution and pooling ---------------------===//
//
// A thread takes a vector of channels, for a run of neighbouring outputs along
// the last spatial axis, which share their loads.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/configure/CostModel.h"
#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Team.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

/// Axes of the window become loops until a thread has no more loads than this.
constexpr int64_t kMostLoads = 28;

class WindowGenerator {
public:
  template <typename Op>
  WindowGenerator(KernelContext &context, Op op, Value weights, Fn combine)
      : context(context), code(context.code), input(op.getInput()),
        weights(weights), combine(combine), element(elementTypeOf(op)),
        window(op.getWindow()), strides(op.getStrides()),
        dilations(op.getDilations()), low(op.getLow()),
        outShape(shapeOf(op.getType())),
        identity(kernel::scalarConstant(code, identityOf(combine, element))) {}

  void emit() {
    Shape grid = outShape;
    Extent length = grid.end()[-2];
    int64_t width = context.lanesFor(grid.back());
    int64_t fill = typical(product(grid)) / width / threadsToFill(context.gpu);
    if (fill == 0 && width > 4)
      width /= 2;
    if (strides.back() < window.back() && dilations.back() == 1)
      run = std::clamp<int64_t>(std::min(fill, typical(length)), 1, 4);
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
      results.push_back({index, sum, position.isReal & team.item.isReal});
    }
    context.finish(results, lanes);
  }

private:
  /// Goes over the window's axes from `taps.size()` on.
  Vals emitTaps(const Shape &taps, Vals sums) const {
    size_t axis = taps.size();
    auto with = [&](const Extent &tap) {
      Shape more = taps;
      more.push_back(tap);
      return more;
    };
    if (axis == window.size())
      return emitLine(taps, 1, sums);
    int64_t loads =
        product(toShape(window.drop_front(axis).drop_back())).value() *
        ((run - 1) * strides.back() + window.back());
    if (loads > kMostLoads)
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

  /// Takes in `count` taps along the last axis, from `taps` on.
  Vals emitLine(Shape taps, int64_t count, Vals sums) const {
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
        sum = weight ? fma(x, weight, sum)
                     : kernel::apply(combine, {sum, x}, element, element);
      }
    }
    return sums;
  }

  /// The input under `taps` of the first output, `shift` further along.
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
    // Where all is padding there is no element to read in its stead.
    Extent pixels = product(ShapeRef(shape).drop_front().drop_back());
    return code.choose(code.lessEqual(1, pixels), load,
                       [&] { return Vals{identity}; })[0];
  }

  KernelContext &context;
  Code &code;
  Value input, weights;
  Fn combine;
  Type element;
  ArrayRef<int64_t> window, strides, dilations;
  Shape low, outShape;
  Val identity;
  int64_t run = 1;
  Lanes lanes;
  /// The index of the run's first output.
  Shape first;
};

} // namespace

void generate(KernelContext &context, PoolOp op) {
  WindowGenerator(context, op, nullptr, op.getCombine()).emit();
}

void depthwiseConv(KernelContext &context, ConvOp op) {
  WindowGenerator(context, op, op.getWeights(), Fn::Add).emit();
}

} // namespace onnxc::gpu
