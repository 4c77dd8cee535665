//===- FunctionBody.cpp - Operators that a function body defines ----------===//

#include "compiler/onnx/read/FunctionBody.h"

#include "compiler/onnx/read/GraphReader.h"
#include "dialects/onnx/Attributes.h"
#include "dialects/onnx/ONNX.h"
#include "dialects/onnx/Schemas.h"
#include "support/Diagnostics.h"

#include <onnx/defs/schema.h>

using namespace mlir;

namespace onnxc::onnxir {

/// A graph of one node, which the reader replaces with a copy of the region.
static void writeRegion(Region &region, StringRef name, onnx::NodeProto &call) {
  onnx::AttributeProto &attribute = *call.add_attribute();
  attribute.set_name(name.str());
  attribute.set_type(onnx::AttributeProto::GRAPH);
  onnx::GraphProto &graph = *attribute.mutable_g();
  onnx::NodeProto &node = *graph.add_node();
  auto [domain, type] = regionOperator.split('.');
  node.set_domain(domain.str());
  node.set_op_type(type.str());
  node.add_attribute()->set_name("index");
  node.mutable_attribute(0)->set_i(region.getRegionNumber());
  for (unsigned i = 0; i < region.getNumArguments(); ++i) {
    node.add_input((name + "_input" + Twine(i)).str());
    graph.add_input()->set_name(node.input(static_cast<int>(i)));
  }
  Operation &yield = region.front().back();
  auto types = yield.getAttrOfType<ArrayAttr>(declaredTypesAttr);
  for (unsigned i = 0; i < yield.getNumOperands(); ++i) {
    node.add_output((name + "_output" + Twine(i)).str());
    onnx::ValueInfoProto &output = *graph.add_output();
    output.set_name(node.output(static_cast<int>(i)));
    if (auto type = dyn_cast_if_present<TypeAttr>(types ? types[i] : nullptr))
      *output.mutable_type() = writeType(type.getValue());
    // libonnx asserts that the outputs are tensors.
    output.mutable_type()->mutable_tensor_type();
  }
}

/// The node that libonnx looks at to choose a body.
static onnx::NodeProto writeCall(Operation *op, ArrayRef<bool> wanted) {
  onnx::NodeProto call;
  for (Value operand : op->getOperands())
    call.add_input(isAbsent(operand) ? "" : "input");
  for (bool isWanted : wanted)
    call.add_output(isWanted ? "output" : "");
  for (NamedAttribute attribute : op->getAttrs()) {
    if (attribute.getName().strref().contains('.'))
      continue;
    onnx::AttributeProto &proto = *call.add_attribute();
    proto.set_name(attribute.getName().str());
    writePlainAttribute(attribute.getValue(), proto);
  }
  auto names = op->getAttrOfType<ArrayAttr>(regionNamesAttr);
  for (auto [index, region] : llvm::enumerate(op->getRegions()))
    writeRegion(region,
                names ? cast<StringAttr>(names[index]).strref() : "body", call);
  return call;
}

static FailureOr<onnx::FunctionProto>
bodyOf(Operation *op, ArrayRef<Type> operandTypes, ArrayRef<bool> wanted) {
  const onnx::OpSchema &schema = *schemaHistory(operatorName(op)).back();
  if (!schema.HasContextDependentFunction())
    return *schema.GetFunction();

  std::vector<onnx::TypeProto> types;
  for (Type type : operandTypes)
    types.push_back(writeType(type));
  // The context points into the node that it is given.
  onnx::NodeProto call = writeCall(op, wanted);
  onnx::FunctionBodyBuildContextImpl context(call, types);
  onnx::FunctionProto body;
  try {
    int opset = schema.context_dependent_function_opset_versions().back();
    if (schema.BuildContextDependentFunction(context, body, opset))
      return body;
  } catch (const std::exception &error) {
    return report(op->getLoc(), Problem::BadAttribute) << Twine(error.what());
  }
  return report(op->getLoc(), Problem::BadAttribute)
         << "the operator is not defined for these attributes and inputs";
}

FailureOr<Values> readFunctionBody(Operation *op, ArrayRef<Type> operandTypes,
                                   OpBuilder &builder) {
  SmallVector<bool> wanted(op->getNumResults(), true);
  if (auto names = op->getAttrOfType<ArrayAttr>(tensorNamesAttr))
    for (auto [isWanted, name] : llvm::zip(wanted, names))
      isWanted = !cast<StringAttr>(name).empty();
  FailureOr<onnx::FunctionProto> body = bodyOf(op, operandTypes, wanted);
  if (failed(body))
    return failure();

  Node call{operatorName(op).str(), {}, op->getAttrs()};
  for (unsigned i = 0; i < op->getNumOperands(); ++i)
    call.inputs.push_back(optionalOperand(op, i));
  // The standard's bodies break some of its own rules. The user is not warned
  // of that.
  ScopedDiagnosticHandler quiet(op->getContext(), [](Diagnostic &diagnostic) {
    return success(diagnostic.getSeverity() != DiagnosticSeverity::Error);
  });
  TensorReader tensors(op->getContext());
  GraphReader reader(tensors);
  reader.regions = op->getRegions();
  Builder b(builder, op->getLoc());
  FailureOr<Values> results = reader.readFunction(*body, call, wanted, b);
  if (failed(results) || reader.foundInvalid())
    return failure();
  for (Value &result : *results)
    if (!result)
      result = b.op("None", {});
  return results;
}

} // namespace onnxc::onnxir
