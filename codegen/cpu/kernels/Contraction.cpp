//===- Contraction.cpp - A product, as its tiles see it -------------------===//

#include "codegen/cpu/kernels/Contraction.h"

#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

Axes depthAxesOf(const Product &product) {
  Shape strides = asStrided(product.op->getOperand(0))->strides;
  Axes axes;
  if (auto conv = dyn_cast<ConvOp>(product.op))
    for (auto [i, size] : llvm::enumerate(conv.getWindow()))
      axes.push_back({size, strides[i + 1] * conv.getDilations()[i]});
  axes.push_back({product.channels, strides.back()});
  return mergeAxes(axes);
}

bool hasComputedWeights(const Product &product) {
  return sourceOfViews(product.op->getOperand(1));
}

Operands operandsOf(const Product &product) {
  Value weights = product.op->getOperand(1);
  Operands operands{elementTypeOf(product.op->getOperand(0)),
                    elementTypeOf(weights),
                    elementTypeOf(product.op->getResult(0)),
                    packingOf(product.op).getPanel()};
  if (operands.columns != 1 || hasComputedWeights(product) ||
      asStrided(weights)->strides.end()[-2] != 1)
    return operands;
  if (Axes axes = depthAxesOf(product);
      !axes.empty() && axes.back().stride == 1)
    operands.adjacentDepth = commonFactor(axes.back().size);
  return operands;
}

Contraction::Contraction(const KernelContext &context, Operation *op,
                         ConfigAttr config)
    : Product(op), context(context), config(config), tileRows(config.getRows()),
      tileColumns(config.getColumns()), operands(operandsOf(*this)),
      microkernel(Microkernel::create(config.getMicrokernel(), operands,
                                      context.target)) {}

Extent Contraction::cycles() const {
  Extent vectors =
      product(batch) * rows * ceilDiv(columns, context.lanesOf(operands.sums));
  // With few rows, each load of weights serves little arithmetic.
  Extent loads = product(shapeOf(op->getOperand(1)));
  return vectors * (ceilDiv(steps(), 2) + context.elementalCycles) +
         floorDiv(loads, 4);
}

Tile Contraction::tileAt(ShapeRef batchIndex, const Extent &column) const {
  Value weights = op->getOperand(1);
  int64_t panel = operands.columns, group = microkernel->traits.group;
  Panels panels{{}, ceilDiv(columns, panel), panel, {}};
  if (hasComputedWeights(*this)) {
    panels.compute = [&context = context, weights, batch = Shape(batchIndex)](
                         const Extent &number, const Extent &k,
                         const Extent &first, int64_t count) {
      Lanes lanes = Lanes::first(context.code, count, count);
      Shape index = batch;
      index.append({number, k, first + lanes.lane});
      return context.tensors.read(weights, index, lanes).spread(count);
    };
  } else {
    auto [packed, strides] = context.tensors.locate(weights);
    panels.buffer = packed.advance(nn::dot(batchIndex, strides));
    panels.strides = Shape(ShapeRef(strides).take_back(3));
  }
  if (group > 1) { // Such weights are dense, and are read as words.
    int64_t words = group * byteWidth(operands.weights) / 4;
    panels.buffer.element = context.code.getI32Type();
    panels.strides = {steps() * panel * words, panel * words, words};
  }
  Tile tile(microkernel, panels, column, tileColumns);
  tile.depth = {{steps(), microkernel->traits.depth}};
  return tile;
}

Axes Contraction::stepAxes() const {
  return inStepsOf(depthAxesOf(*this), microkernel->traits.depth);
}

Axes Contraction::rowAxes() const {
  Shape strides = asStrided(op->getOperand(0))->strides;
  auto conv = dyn_cast<ConvOp>(op);
  if (!conv)
    return mergeAxes({{rows, strides.end()[-2]}});
  Shape pixels = shapeOf(conv.getType());
  Axes walk = {{pixels[0], strides[0]}};
  for (auto [i, stride] : llvm::enumerate(conv.getStrides()))
    walk.push_back({pixels[i + 1], strides[i + 1] * stride});
  return mergeAxes(walk);
}

Buffer Contraction::matrixAt(ShapeRef batchIndex) const {
  auto [input, strides] = context.tensors.locate(op->getOperand(0));
  return input.advance(isa<ConvOp>(op)
                           ? batchIndex[0] * channels * strides.back()
                           : nn::dot(batchIndex, strides));
}

Buffer Contraction::rowAt(ShapeRef batchIndex, const Extent &row) const {
  return matrixAt(batchIndex).advance(offsetAlong(rowAxes(), row));
}

void Contraction::selectRows(Tile &tile, ShapeRef batchIndex,
                             ShapeRef numbers) const {
  tile.depth = stepAxes();
  tile.rows.clear();
  Axes walk = rowAxes();
  if (walk.size() < 2 || walk.back().size.isConstant() || numbers.size() == 1) {
    for (const Extent &row : numbers)
      tile.rows.push_back(rowAt(batchIndex, row));
    return;
  }
  // To find a pixel in an image of dynamic width takes divisions. Most tiles
  // lie within one line of the image, and then need those for their first pixel
  // only.
  Code &code = context.code;
  const Extent &first = numbers.front(), &width = walk.back().size;
  auto withinLine = [&] {
    Val start = code.eval(offsetAlong(walk, first));
    return llvm::map_to_vector<4>(numbers, [&](const Extent &row) {
      return start + code.eval((row - first) * walk.back().stride);
    });
  };
  auto acrossLines = [&] {
    return llvm::map_to_vector<4>(numbers, [&](const Extent &row) {
      return code.eval(offsetAlong(walk, row));
    });
  };
  Val fits =
      code.lessEqual(mod(first, width) + numbers.back() - first + 1, width);
  for (Val offset : code.choose(fits, withinLine, acrossLines))
    tile.rows.push_back(matrixAt(batchIndex).advance(offset));
}

void Contraction::forEachResult(const Extent &firstRow, const Extent &count,
                                const Extent &limit, const Extent &column,
                                Visit visit) const {
  Code &code = context.code;
  int64_t width = context.tensors.adjacentLanes(
      std::gcd(context.lanesOf(operands.sums, 4), tileColumns));
  auto visitColumns = [&](const Extent &start, const Extent &length) {
    code.loopFrom(firstRow, firstRow + count, limit, [&](const Extent &row) {
      VectorLoop{code, length, width}.run(
          [&](const Extent &j, const Lanes &lanes) {
            visit(row, start + j + lanes.lane, j, lanes);
          });
    });
  };
  forEachColumnRun(code, column, tileColumns, columns, visitColumns);
}

/// The sums come through the stack, so that one copy of the epilogue serves all
/// rows and heights, and takes no register from them.
void Contraction::drain(Buffer sums, ShapeRef batchIndex,
                        const Extent &firstRow, const Extent &count,
                        const Extent &column, const Sink &sink) const {
  auto conclude = [&](const Extent &row, const Extent &at, const Extent &place,
                      const Lanes &lanes) {
    Val sum = sums.load((row - firstRow) * tileColumns + place, lanes.count);
    sink(resultIndex(batchIndex, row, at), sum, lanes);
  };
  forEachResult(firstRow, count, rows, column, conclude);
}

} // namespace onnxc::cpu
