//===- Scan.cpp - The first Scan, which had a batch axis ------------------===//

#include "compiler/onnx/upgrade/Upgrade.h"
#include "support/Diagnostics.h"

using namespace mlir;

namespace onnxc::onnxir {

/// Scans one row of the batch. With a `length`, the steps past it are left out,
/// and their outputs are zero.
static Values scanRow(OldNode &old, Values row, Value length, size_t states) {
  Builder &b = old.b;
  old.node.inputs = std::move(row);
  if (!length)
    return old.build();

  Value zero = b.integers({0});
  Value steps = b.op("Shape", {old.node.inputs.back()}, {b.intAttr("end", 1)});
  Value end = b.reshape(length, b.integers({1}));
  for (Value &input : llvm::drop_begin(old.node.inputs, states))
    input = b.op("Slice", {input, zero, end, zero});
  Values results = old.build();
  Value pads = b.concat({zero, b.op("Sub", {steps, end})});
  for (Value &result : llvm::drop_begin(results, states))
    result = b.op("Pad", {result, pads, Value(), zero});
  return results;
}

/// Becomes a Scan over the batch, around a Scan over the sequence.
static FailureOr<Values> batchedScan(OldNode &old) {
  Builder &b = old.b;
  Values inputs = old.node.inputs;
  bool hasLengths = static_cast<bool>(inputs.front());
  if (!hasLengths)
    inputs.erase(inputs.begin());
  int64_t scanned =
      cast<IntegerAttr>(old.node.attributes.get("num_scan_inputs")).getInt();
  int64_t count = std::ssize(old.node.inputs) - 1;
  if (scanned < 1 || scanned > count || count - scanned > old.node.outputCount)
    return report(b.loc, Problem::BadAttribute)
           << "num_scan_inputs is " << scanned
           << ", which does not fit the inputs and outputs";
  if (auto directions = old.take<DenseI64ArrayAttr>("directions"))
    old.node.attributes.set("scan_input_directions", directions);

  Node batch{"Scan", inputs, {}, old.node.outputCount};
  batch.attributes.push_back(b.intAttr("num_scan_inputs", std::ssize(inputs)));
  batch.regions.push_back(std::make_unique<Region>());
  {
    OpBuilder::InsertionGuard guard(b);
    Block *body = b.createBlock(batch.regions.front().get());
    Values row;
    for (size_t i = 0; i < inputs.size(); ++i)
      row.push_back(body->addArgument(ValueType::get(b.getContext()), b.loc));
    Value length = hasLengths ? row.front() : Value();
    b.yield(scanRow(old, Values(llvm::drop_begin(row, hasLengths)), length,
                    count - scanned));
  }
  return b.build(batch);
}

ArrayRef<Upgrade> scanUpgrades() {
  static constexpr Upgrade upgrades[] = {{"Scan", 9, batchedScan}};
  return upgrades;
}

} // namespace onnxc::onnxir
