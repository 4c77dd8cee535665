//===- Maps.cpp - Maps as a list of keys and a list of values -------------===//
//
// No operator makes a map that another can take, so every map is an input of
// the model. (ZipMap's maps are outputs, and stay a tensor: see Features.cpp.)
//
//===----------------------------------------------------------------------===//

#include "lowering/onnx-to-nn/core/Maps.h"

#include "dialects/onnx/ElementTypes.h"
#include "lowering/onnx-to-nn/core/Boxes.h"
#include "lowering/onnx-to-nn/core/Strings.h"

namespace onnxc::lowering {

using onnxir::MapType;

namespace {
/// The onnxc_tensors in a map's data.
enum class Column : int64_t { Keys, Values };
} // namespace

//===----------------------------------------------------------------------===//
// Inputs
//===----------------------------------------------------------------------===//

/// Of the map that is a routine's first input.
static Box columnOf(RoutineScope &s, Column column) {
  return {Box(s.inputs[0]).data(s.code.getI64Type()), int64_t(column)};
}

/// The number of entries; -1 if `box` is no map of `type`.
static Tensor countEntries(Tensor box, MapType type) {
  Builder &b = box.builder();
  auto body = [&](RoutineScope &s) {
    auto lengthOf = [&](Column column, Type element) {
      Box vector = columnOf(s, column);
      Val fits = equal(vector.type(), onnxir::elementTypeNumber(element)) &
                 equal(vector.rank(), 1);
      return select(fits, vector.shape().load(0), -1);
    };
    s.outputs[0].store(0, -1);
    s.code.when(equal(Box(s.inputs[0]).type(), ONNXC_TYPE_MAP), [&] {
      Val keys = lengthOf(Column::Keys, type.getKeyType());
      Val values = lengthOf(Column::Values, type.getValueType());
      s.outputs[0].store(0, select(equal(keys, values), keys, -1));
    });
  };
  return routine(b, {box}, {tensorType({}, b.getI64Type())}, 1, body)[0];
}

static Tensor readColumn(StringPool &pool, Tensor box, Column column,
                         Type element, const Extent &count) {
  Builder &b = box.builder();
  if (llvm::isa<StringType>(element))
    return makeStrings(
        pool, count, box, [&](RoutineScope &s, const Writer &writer) {
          writer.put(
              textOfRecord(columnOf(s, column).data(b.getI64Type()), s.item));
        });
  auto copy = [&](RoutineScope &s) {
    s.outputs[0].store(s.item, columnOf(s, column).data(element).load(s.item));
  };
  return routine(b, {box}, {tensorType({count}, element)}, count, copy)[0];
}

Lowered readMap(StringPool &pool, Tensor box, MapType type) {
  Extent count = box.builder().bind(countEntries(box, type), 0, kUnbounded,
                                    ONNXC_BAD_ARGUMENT)[0];
  Tensor keys = readColumn(pool, box, Column::Keys, type.getKeyType(), count);
  return std::make_shared<Map>(
      keys, readColumn(pool, box, Column::Values, type.getValueType(), count));
}

} // namespace onnxc::lowering
