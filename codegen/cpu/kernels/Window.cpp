//===- Window.cpp - Depthwise convolution and pooling ---------------------===//
//
// The lanes are channels. An item is a run of neighbouring outputs along the
// last spatial axis, which share their loads.
//
// A convolution whose groups have a few input channels is done in the same way,
// one of those channels at a time. With groups of 4 and vectors of 8, the lanes
// take the inputs 0 0 0 0 4 4 4 4, then 1 1 1 1 5 5 5 5, and so on.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Window.h"

#include "codegen/cpu/microkernels/WordDot.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

/// Wider windows loop over their last axis too, and share no loads.
constexpr int64_t kMostUnrolledTaps = 9;
constexpr int64_t kMostUnrolledInputs = 4;

class WindowGenerator {
public:
  WindowGenerator(const KernelContext &context, Operation *op,
                  ConfigAttr config, Channels channels)
      : context(context), code(context.code), channels(std::move(channels)),
        element(elementTypeOf(op->getResult(0))),
        inShape(shapeOf(op->getOperand(0))),
        outShape(shapeOf(op->getResult(0))), width(outShape.end()[-2]),
        runs(ceilDiv(width, config.getRows())), run(config.getRows()),
        vector(config.getColumns()), unrolledLines(config.getBlock()),
        usesPairs(!config.getMicrokernel().empty()) {
    if (vector == 1)
      vector = context.lanesOf(element, element.isInteger(8) ? 4 : 1);
    Window stated = windowOf(op);
    std::tie(window, strides, dilations, low) =
        std::tie(stated.size, stated.strides, stated.dilations, stated.low);
    if (auto pool = dyn_cast<PoolOp>(op)) {
      combine = pool.getCombine();
      return;
    }
    auto conv = llvm::cast<ConvOp>(op);
    weights = conv.getWeights();
    if (isDepthwise(conv))
      return;
    groups = int64_t(conv.getGroups());
    groupInputs = shapeOf(weights).end()[-2].value();
    groupOutputs = outShape.back().value() / groups;
  }

  Work work(const Extent &cycles) const {
    Shape grid(ShapeRef(outShape).drop_back(2));
    grid.push_back(runs);
    return {product(grid), cycles, [*this, grid](const Extent &item) {
              Shape row = delinearize(item, grid);
              Extent number = row.pop_back_val();
              emitByPlace(row, number);
            }};
  }

  void emitRow(ShapeRef row) const {
    code.loop(runs, [&](const Extent &number) { emitByPlace(row, number); });
  }

private:
  Extent source(size_t axis, const Extent &position, const Extent &tap) const {
    return position * strides[axis] + tap * dilations[axis] - low[axis];
  }

  Val isInside(size_t axis, const Extent &position) const {
    return code.lessEqual(0, position) &
           code.lessEqual(position + 1, inShape[axis + 1]);
  }

  /// Gives runs at the border code of their own, so that the rest test nothing.
  void emitByPlace(ShapeRef row, const Extent &number) const {
    size_t last = window.size() - 1;
    if (!width.isConstant()) {
      Extent start = number * run;
      Val interior =
          isInside(last, source(last, start, 0)) &
          isInside(last, source(last, start + run - 1, window[last] - 1)) &
          code.lessEqual(start + run, width);
      return code.when(
          interior, [&] { emitRun(row, start, run, /*checked=*/false); },
          [&] { emitRun(row, start, run, /*checked=*/true); });
    }
    // With constant positions, or a narrow range of them, the tests fold away.
    Extent finalStart = (runs - 1) * run;
    auto middle = [&] {
      Extent inner = code.name(code.eval(number - 1), runs - 2);
      emitRun(row, (inner + 1) * run, run, /*checked=*/true);
    };
    auto notLast = [&] {
      code.when(
          runs == 2 ? code.lessEqual(0, 0) : code.lessEqual(number, 0),
          [&] { emitRun(row, 0, run, /*checked=*/true); }, middle);
    };
    code.when(
        code.lessEqual(runs - 1, number),
        [&] { emitRun(row, finalStart, (width - finalStart).value(), true); },
        notLast);
  }

  void emitRun(ShapeRef row, const Extent &start, int64_t count,
               bool checked) const {
    VectorLoop across{code, channels.count, vector};
    across.run([&](const Extent &first, const Lanes &lanes) {
      Site site{row, start, channels.first + first + lanes.lane, lanes,
                checked};
      Vals sums(count, identity().spread(lanes.count));
      sums = emitTaps(site, {}, sums);
      for (auto [i, sum] : llvm::enumerate(sums)) {
        Shape index(row);
        index.append({start + int64_t(i), site.channel});
        code.when(code.lessEqual(checked ? index.end()[-2] + 1 : 0, width),
                  [&] { channels.sink(index, sum, lanes); });
      }
    });
  }

  struct Site {
    ShapeRef row;
    Extent start, channel;
    const Lanes &lanes;
    bool checked;
  };

  /// Loops over the window's axes from `taps.size()` on.
  Vals emitTaps(const Site &site, const Shape &taps, ValsRef sums) const {
    size_t axis = taps.size();
    bool isLast = axis + 1 == window.size();
    if (isLast && sharesLoads(site.lanes))
      return emitLines(site, taps,
                       toShape(llvm::to_vector(llvm::seq(window[axis]))),
                       Vals(sums));
    auto emitTap = [&](const Extent &tap, ValsRef sums) {
      if (isLast)
        return emitLines(site, taps, tap, Vals(sums));
      Shape deeper = taps;
      deeper.push_back(tap);
      return code.choose(
          isInside(axis, source(axis, site.row[axis + 1], tap)),
          [&] { return emitTaps(site, deeper, sums); },
          [&] { return Vals(sums); });
    };
    if (window[axis] > unrolledLines)
      return code.loop(window[axis], sums, emitTap);
    Vals all(sums);
    for (int64_t tap = 0; tap < window[axis]; ++tap)
      all = emitTap(tap, all);
    return all;
  }

  /// To share loads, the weights of a whole line must stay in registers.
  bool sharesLoads(const Lanes &lanes) const {
    return window.back() <= kMostUnrolledTaps &&
           (groupOutputs == 1 || lanes.count <= context.lanesOf(element));
  }
  bool spansGroups(const Lanes &lanes) const {
    return groups != 1 && groupOutputs < lanes.count;
  }

  /// Whether each half of the lanes is a group, too wide to be unrolled.
  bool spansTwoWideGroups(const Lanes &lanes) const {
    return groupInputs > kMostUnrolledInputs &&
           lanes.count == 2 * groupOutputs && !lanes.mask;
  }

  /// A line for each input channel of a group. A shuffle among many groups
  /// needs that number to be a constant.
  Vals emitLines(const Site &site, ShapeRef taps, ShapeRef lastTaps,
                 Vals sums) const {
    if (spansTwoWideGroups(site.lanes) ||
        (!spansGroups(site.lanes) && groupInputs > kMostUnrolledInputs))
      return code.loop(groupInputs, sums, [&](const Extent &k, ValsRef sums) {
        return emitLine(site, taps, lastTaps, k, Vals(sums));
      });
    for (int64_t k = 0; k < groupInputs; ++k)
      sums = emitLine(site, taps, lastTaps, k, sums);
    return sums;
  }

  /// For each lane, input channel `k` of its group at the pixel `index`.
  Val readInput(const Site &site, Shape index, const Extent &k) const {
    const Lanes &lanes = site.lanes;
    if (groupInputs * groupOutputs != 1 && !spansGroups(lanes)) {
      Extent group =
          groups == 1 ? 0 : floorDiv(site.channel - lanes.lane, groupOutputs);
      index.push_back(group * groupInputs + k);
      return channels.reader(index, {});
    }
    index.push_back(site.channel);
    Val all = channels.reader(index, lanes);
    if (groupInputs == 1 || !all.isVector())
      return all;
    if (spansTwoWideGroups(lanes))
      return pickInHalves(all, index, k, lanes);
    Ints order;
    for (int64_t lane = 0; lane < lanes.count; ++lane)
      order.push_back(lane - lane % groupInputs + k.value());
    return kernel::shuffle(all, all, order);
  }

  /// Spreads lane `k` of each half of `all`, which was read at `index`, over
  /// that half. For a constant `k`, LLVM would take two shuffles.
  Val pickInHalves(Val all, Shape index, const Extent &k,
                   const Lanes &lanes) const {
    auto plainly = [&] {
      index.back() += k - lanes.lane;
      Val low = channels.reader(index, {}).spread(groupInputs);
      index.back() += groupInputs;
      Val high = channels.reader(index, {}).spread(groupInputs);
      return kernel::shuffle(low, high,
                             llvm::to_vector(llvm::seq(lanes.count)));
    };
    if (!context.target.isX86() || lanes.count != 16)
      return plainly();
    Val order = (code.laneNumbers(16).to(code.getI32Type()) & 8) + k;
    return kernel::intrinsic("llvm.x86.avx512.permvar.sf.512", {}, "avx512f",
                             {all, order}, plainly);
  }

  /// Reads each input of one line once, and adds it to all sums that it is in.
  Vals emitLine(const Site &site, ShapeRef taps, ShapeRef lastTaps,
                const Extent &k, Vals sums) const {
    size_t last = taps.size();
    Shape index = {site.row[0]};
    for (auto [axis, tap] : llvm::enumerate(taps))
      index.push_back(source(axis, site.row[axis + 1], tap));
    index.push_back(0);

    Vals factors;
    std::map<int64_t, SmallVector<std::pair<size_t, size_t>>> uses;
    for (auto [t, tap] : llvm::enumerate(lastTaps)) {
      Shape entry(taps);
      entry.append({tap, k, site.channel});
      if (weights)
        factors.push_back(context.tensors.read(weights, entry, site.lanes));
      for (size_t i = 0; i < sums.size(); ++i)
        uses[int64_t(i * strides[last] + t * dilations[last])].emplace_back(i,
                                                                            t);
    }
    for (auto &[distance, users] : uses) {
      index[last + 1] = source(last, site.start, lastTaps[0]) + distance;
      Val inside =
          site.checked ? isInside(last, index[last + 1]) : code.lessEqual(0, 0);
      if (knownTruth(inside) == false)
        continue;
      Val x = code.choose(
          inside, [&] { return Vals{readInput(site, index, k)}; },
          [&] { return Vals{identity()}; })[0];
      for (auto [i, t] : users)
        sums[i] = weights
                      ? multiplyAdd(x, factors[t], sums[i])
                      : kernel::apply(combine, {sums[i], x}, element, element);
    }
    return sums;
  }

  Val multiplyAdd(Val x, Val factor, Val sum) const {
    if (!usesPairs || sum.lanes() < 4)
      return fma(x, factor, sum);
    // The second product of each pair is by zero.
    Type half = code.getI16Type();
    return Dot{half, half}(x.spread(sum.lanes()),
                           (factor & 0xffff).spread(sum.lanes()), sum);
  }

  Val identity() const {
    return kernel::scalarConstant(code, identityOf(combine, element));
  }

  const KernelContext &context;
  Code &code;
  Channels channels;
  Value weights;
  /// Where each channel is its own group, their number does not matter.
  int64_t groups = 0, groupInputs = 1, groupOutputs = 1;
  Fn combine = Fn::Add;
  Type element;
  Ints window, strides, dilations;
  Shape low, inShape, outShape;
  Extent width, runs;
  /// The outputs that are summed at once: pixels, and channels.
  int64_t run, vector;
  int64_t unrolledLines;
  /// Whether to multiply in 16 bits, which x86 does twice as fast.
  bool usesPairs;
};

} // namespace

void emitWindowRow(const KernelContext &context, Operation *op,
                   ConfigAttr config, ShapeRef row, const Channels &channels) {
  WindowGenerator(context, op, config, channels).emitRow(row);
}

Extent windowCycles(const KernelContext &context, Operation *op) {
  Value result = op->getResult(0);
  Extent terms = product(toShape(windowOf(op).size));
  if (auto conv = dyn_cast<ConvOp>(op))
    terms *= shapeOf(conv.getWeights()).end()[-2];
  return ceilDiv(product(shapeOf(result)),
                 context.lanesOf(elementTypeOf(result))) *
         (terms + context.elementalCycles);
}

int64_t evenRun(Operation *op, int64_t most) {
  Extent width = shapeOf(op->getResult(0)).end()[-2];
  return width.isConstant() && width != 0
             ? ceilDiv(width, ceilDiv(width, most)).value()
             : most;
}

Work slideWindow(const KernelContext &context, Operation *op,
                 ConfigAttr config) {
  Value input = op->getOperand(0);
  Channels all{0, shapeOf(op->getResult(0)).back(),
               context.tensors.readerOf(input), context.tensors.sink()};
  return WindowGenerator(context, op, config, all)
      .work(windowCycles(context, op));
}

} // namespace onnxc::cpu
