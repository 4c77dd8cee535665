//===- Queries.cpp - Questions about nn types and ops ---------------------===//

#include "dialects/nn/NN.h"

#include "mlir/IR/AttrTypeSubElements.h"

using namespace mlir;

namespace onnxc::nn {

RankedTensorType tensorType(ShapeRef shape, Type element) {
  SmallVector<int64_t> sizes;
  for (const Extent &extent : shape)
    sizes.push_back(extent.constant().value_or(ShapedType::kDynamic));
  Attribute encoding;
  if (ShapedType::isDynamicShape(sizes))
    encoding = ShapeAttr::get(element.getContext(), Shape(shape));
  return RankedTensorType::get(sizes, element, encoding);
}

Shape shapeOf(Type tensor) {
  auto type = cast<RankedTensorType>(tensor);
  if (auto shape = dyn_cast_if_present<ShapeAttr>(type.getEncoding()))
    return Shape(shape.getExtents());
  return toShape(type.getShape());
}

Type elementTypeOf(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getElementType();
}

int64_t byteWidth(Type element) {
  return static_cast<int64_t>(
      llvm::divideCeil(element.getIntOrFloatBitWidth(), 8));
}

Extent byteSize(Type tensor) {
  return product(shapeOf(tensor)) *
         byteWidth(cast<ShapedType>(tensor).getElementType());
}

bool isNarrowFloat(Type element) {
  return isa<FloatType>(element) && element.getIntOrFloatBitWidth() < 32;
}

unsigned arity(Fn fn) { return fn >= Fn::Select ? 3 : fn >= Fn::Add ? 2 : 1; }

TypedAttr identityOf(Fn combine, Type element) {
  bool extremum = combine == Fn::Min || combine == Fn::Max;
  if (auto type = dyn_cast<FloatType>(element)) {
    if (!extremum)
      return FloatAttr::get(type, combine == Fn::Mul ? 1 : 0);
    return FloatAttr::get(
        type, APFloat::getInf(type.getFloatSemantics(), combine == Fn::Max));
  }
  unsigned width = element.getIntOrFloatBitWidth();
  if (!extremum)
    return IntegerAttr::get(element, APInt(width, combine == Fn::Mul));
  bool isUnsigned = element.isUnsignedInteger() || width == 1;
  return IntegerAttr::get(
      element, combine == Fn::Min ? APSInt::getMaxValue(width, isUnsigned)
                                  : APSInt::getMinValue(width, isUnsigned));
}

bool isView(Operation *op) {
  return isa_and_present<ReshapeOp, TransposeOp, SliceOp, BroadcastOp>(op);
}

bool isElemental(Operation *op) {
  return isView(op) ||
         isa_and_present<MapOp, PadOp, ConcatOp, GatherOp, IotaOp, ExtentsOp>(
             op);
}

bool isAnchor(Operation *op) {
  return isa_and_present<ReduceOp, SoftmaxOp, NormalizeOp, MatmulOp, ConvOp,
                         PoolOp, ScatterOp, AttentionOp>(op);
}

bool isDepthwise(ConvOp conv) {
  Extent groups = static_cast<int64_t>(conv.getGroups());
  return groups != 1 && shapeOf(conv.getInput()).back() == groups &&
         shapeOf(conv.getResult()).back() == groups;
}

PackingAttr packingOf(Operation *op) {
  return op->getAttrOfType<PackingAttr>("packing");
}

SmallVector<VariantAttr> variantsOf(Operation *op) {
  auto variants = op->getAttrOfType<ArrayAttr>("variants");
  return variants ? llvm::to_vector(variants.getAsRange<VariantAttr>())
                  : SmallVector<VariantAttr>();
}

void setVariants(Operation *op, ArrayRef<VariantAttr> variants) {
  op->setAttr("variants",
              ArrayAttr::get(op->getContext(),
                             llvm::to_vector_of<Attribute>(variants)));
}

void collectSymbols(Operation *op, SmallVectorImpl<Extent> &found) {
  llvm::SmallDenseSet<StringRef, 16> names;
  for (const Extent &symbol : found)
    names.insert(symbol.asSymbol()->name);
  auto add = [&](const Atom &symbol) {
    if (names.insert(symbol.name).second)
      found.push_back(Extent::of(&symbol));
    return false;
  };
  auto visitAttribute = [&](Attribute attribute) {
    if (auto extent = dyn_cast_if_present<ExtentAttr>(attribute))
      extent.getValue().anySymbol(add);
    else if (auto shape = dyn_cast_if_present<ShapeAttr>(attribute))
      for (const Extent &each : shape.getExtents())
        each.anySymbol(add);
  };
  auto visitTypes = [&](TypeRange types) {
    for (Type type : types)
      if (auto tensor = dyn_cast<RankedTensorType>(type))
        visitAttribute(tensor.getEncoding());
  };
  op->walk<WalkOrder::PreOrder>([&](Operation *nested) {
    visitTypes(nested->getOperandTypes());
    visitTypes(nested->getResultTypes());
    for (NamedAttribute attribute : nested->getAttrDictionary())
      visitAttribute(attribute.getValue());
  });
}

} // namespace onnxc::nn
