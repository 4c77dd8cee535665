//===- NarrowTables.cpp - Widens a table's rows after the look-up ---------===//
//
// In gather(dequantize(codes), ids) the dequantized table is a constant, which
// folding would store in floats. This pass marks it to be computed as it is
// read, so memory holds the codes. The same goes for a table of halves.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/CodeTable.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_NARROWTABLES
#include "lowering/nn/Passes.h.inc"

namespace {

Tensor dequantizeOnRead(Tensor table) {
  Quantized x = findTable(*asQuantized(table));
  if (Tensor halves = beforeWidening(unbroadcast(x.scale)))
    x.scale = recomputed(cast(halves, x.scale.elementType()));
  bool packs = x.bits() == 4 && table.rank() > 0 && mod(table.dim(-1), 2) == 0;
  return (packs ? packNibbles(x, -1) : x).value();
}

/// Null if the table has no narrower form, or is stored in that already.
Tensor keepNarrow(Tensor table) {
  Operation *op = table.value().getDefiningOp();
  auto source = [&] { return table.builder().wrap(op->getOperand(0)); };
  if (isMarkedRecomputed(op))
    return {};
  if (isView(op)) {
    Tensor inner = keepNarrow(source());
    return inner ? viewLike(op, inner) : inner;
  }
  Tensor kept;
  if (isMap(op, Fn::Dequantize)) {
    kept = dequantizeOnRead(table);
  } else if (isMap(op, Fn::Cast)) {
    kept = keepNarrow(source());
    kept = kept ? kept : beforeWidening(table);
    kept = kept ? cast(kept, table.elementType()) : kept;
  }
  return kept ? recomputed(kept) : kept;
}

struct NarrowTables : impl::NarrowTablesBase<NarrowTables> {
  void runOnOperation() override {
    auto narrow = [](Builder &builder, Operation *op) {
      auto gather = dyn_cast<GatherOp>(op);
      if (gather && isKnownEarly(gather.getInput()) && !isKnownEarly(gather))
        if (Tensor table =
                besideWeights(builder.wrap(gather.getInput()), keepNarrow))
          gather.getInputMutable().set(table.value());
      return Tensor();
    };
    if (failed(rewriteGraph(getOperation(), narrow)))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::nn
