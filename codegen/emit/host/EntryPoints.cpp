//===- EntryPoints.cpp - The functions that a caller sees -----------------===//

#include "codegen/emit/host/EntryPoints.h"

#include "codegen/emit/interface/rules/Rules.h"
#include "runtime-support/onnxc_abi.h"

#include "llvm/Support/Endian.h"

using namespace mlir;
using onnxc::kernel::equal;
using onnxc::kernel::select;

namespace onnxc::emit {

Evaluator EntryPoints::evaluatorAt(Val dims, Val workers) {
  return {code, [=, this](const nn::Atom &symbol) {
            if (int32_t i = model.dimIndex(symbol); i >= 0)
              return code.integers(dims).load(i);
            assert(workers && "the interface uses a symbol that is no dim");
            return workers.to(code.getI64Type());
          }};
}

Val EntryPoints::orDefault(Val context) {
  if (!defaultContext) {
    Attribute null = code.getUnitAttr(), none = code.getIndexAttr(0),
              zero = code.getI64IntegerAttr(0);
    Attribute reserved = code.getArrayAttr(SmallVector<Attribute>(7, zero));
    defaultContext =
        code.global("defaults", "onnxc_context",
                    code.getArrayAttr({null, none, null, null, null, none, null,
                                       null, zero, reserved}));
  }
  return select(code.isNull(context), code.address(defaultContext), context);
}

/// Returns `result`, or else the status, unless the model can take `dims`.
void EntryPoints::returnIfBadDims(Val dims, std::optional<Arg> result) {
  if (model.dims.empty() && model.conditions.empty())
    return;
  auto body = [&](ValsRef args) {
    if (!model.dims.empty())
      code.returnIf(code.isNull(args[0]), +ONNXC_BAD_ARGUMENT);
    auto refuse = [&](Val bad) { code.returnIf(bad, +ONNXC_BAD_EXTENT); };
    Evaluator evaluator = evaluatorAt(args[0]);
    for (const Dim &dim : model.dims) {
      Val value = evaluator.value(dim.symbol);
      refuse((value < dim.symbol.range().min) |
             (value > dim.symbol.range().max));
    }
    for (const Extent &condition : model.conditions)
      refuse(evaluator.overflows(condition) | (evaluator.value(condition) < 0));
    for (const Port &port : model.ports)
      if (!port.isBoxed())
        refuse(evaluator.isTooLarge(port.bytes));
    return code.get(+ONNXC_OK, code.getI32Type());
  };
  Val status = code.call(
      code.helper({"onnxc_status", "check_dims", {kDims}}, body), {dims});
  code.returnIf(~equal(status, +ONNXC_OK), result.value_or(status));
}

/// The `broken_rule` of onnxc_model; null if there is no rule.
func::FuncOp EntryPoints::defineBrokenRule() {
  SmallVector<Rule, 0> rules = rulesOf(model);
  if (rules.empty())
    return {};
  Attribute texts = code.global(
      "rules", "char *const",
      llvm::map_to_vector(rules, [&](const Rule &rule) -> Attribute {
        return code.getStringAttr(rule.message());
      }));
  auto body = [&](ValsRef args) {
    Evaluator evaluator = evaluatorAt(args[0]);
    for (auto [i, rule] : llvm::enumerate(rules)) {
      Val isBroken = code.get(0, code.getI1Type());
      for (const Extent &margin : rule.margins)
        isBroken = isBroken | (evaluator.value(margin) < 0);
      code.when(isBroken, [&] {
        for (int32_t dim : rule.dims)
          kernel::Buffer(args[1], code.getI8Type()).store(dim, 1);
      });
      code.returnIf(isBroken, code.pointers(code.address(texts)).load(i));
    }
    return code.null();
  };
  return code.helper(
      {"const char *", "broken_rule", {kDims, {"uint8_t *", "concerned"}}},
      body);
}

Val EntryPoints::workspaceBytes(Val dims, Val workers) {
  returnIfBadDims(dims, kNoSize);
  code.returnIf((workers < 0) | (workers > nn::kUnbounded), kNoSize);
  Evaluator evaluator = evaluatorAt(dims, kernel::maximum(workers, 1));
  code.returnIf(evaluator.isTooLarge(model.workspaceBytes()), kNoSize);
  return evaluator.index(model.workspaceBytes());
}

Val EntryPoints::outputShape(Val dims, Val output, Val shape) {
  returnIfBadDims(dims);
  auto outputs = ArrayRef(model.ports).drop_front(model.inputCount());
  code.returnIf((output < 0) | (output >= outputs.size()), +ONNXC_BAD_ARGUMENT);
  for (auto [i, port] : llvm::enumerate(outputs)) {
    if (port.shape.empty())
      continue;
    code.when(equal(output, i), [&] {
      code.returnIf(code.isNull(shape), +ONNXC_BAD_ARGUMENT);
      Evaluator evaluator = evaluatorAt(dims);
      for (auto [axis, extent] : llvm::enumerate(port.shape))
        code.integers(shape).store(
            axis, evaluator.value(model.followsFromDims(extent) ? extent : -1));
    });
  }
  return code.get(+ONNXC_OK, code.getI32Type());
}

void EntryPoints::freeTensor(Val context, Val tensor) {
  code.returnIf(code.isNull(tensor));
  // Without a boxed output there is nothing to free, and no need of `free`.
  if (llvm::any_of(model.ports,
                   [](auto &p) { return p.isOutput && p.isBoxed(); }))
    release(code, orDefault(context), code.field(tensor, "onnxc_tensor.data"));
  code.setField(tensor, "onnxc_tensor.data", code.null());
}

void EntryPoints::forEachBoxedOutput(Val tensors,
                                     function_ref<void(Val)> body) {
  for (auto [i, port] : llvm::enumerate(model.ports))
    if (port.isOutput && port.isBoxed())
      body(code.pointers(tensors).load(i));
}

void EntryPoints::checkArguments(Val dims, Val tensors) {
  if (!model.ports.empty())
    code.returnIf(code.isNull(tensors), +ONNXC_BAD_ARGUMENT);
  // First of all, so that an output may be freed after any failure.
  forEachBoxedOutput(tensors, [&](Val tensor) {
    code.when(~code.isNull(tensor), [&] {
      code.setField(tensor, "onnxc_tensor.data", code.null());
      code.setField(tensor, "onnxc_tensor.type", +ONNXC_TYPE_NONE);
      code.setField(tensor, "onnxc_tensor.rank", 0);
    });
  });
  returnIfBadDims(dims);
  Evaluator evaluator = evaluatorAt(dims);
  for (auto [i, port] : llvm::enumerate(model.ports)) {
    Val isMissing = code.isNull(code.pointers(tensors).load(i));
    if (!port.isBoxed() && port.bytes.range().min <= 0)
      isMissing = isMissing & (evaluator.value(port.bytes) > 0);
    code.returnIf(isMissing, +ONNXC_BAD_ARGUMENT);
  }
}

Val EntryPoints::findWeights(Val context) {
  if (!options.externalWeights)
    return code.make<host::WeightsOp>();
  auto refuse = [&](Val bad) { code.returnIf(bad, +ONNXC_WRONG_WEIGHTS); };
  std::string header = weights.fileHeader().bytesForCode();
  size_t start = weights.fileHeader().bytes().size();
  Val file = code.field(context, "onnxc_context.weights");
  Val bytes = code.field(context, "onnxc_context.weights_bytes");
  refuse(code.isNull(file) | ~equal(bytes, start + weights.size()));
  Val misalignment = code.make<host::ToIndexOp>(file.value()) & 7;
  code.returnIf(~equal(misalignment, 0), +ONNXC_BAD_ARGUMENT);

  SmallVector<Attribute> words;
  for (size_t i = 0; i < header.size(); i += sizeof(int64_t))
    words.push_back(
        code.getI64IntegerAttr(llvm::support::endian::read64le(&header[i])));
  if (!fileHeader)
    fileHeader = code.global("file_header", "int64_t", words);
  Val expected = code.address(fileHeader);
  code.loop(words.size(), [&](Extent i) {
    refuse(
        ~equal(code.integers(file).load(i), code.integers(expected).load(i)));
  });
  return code.advance(file, start);
}

Val EntryPoints::findWorkspaceBytes(Val dims, const Arg &workers) {
  Val needed = code.call(entries.workspaceBytes, {dims, workers});
  code.returnIf(equal(needed, kNoSize), +ONNXC_BAD_EXTENT);
  return needed;
}

func::FuncOp EntryPoints::genericRun(StringRef name,
                                     function_ref<Val(Val, Val, Val)> body) {
  Signature signature = {
      "onnxc_status", name.str(), {kContext, kDims, kTensors}};
  return code.helper(signature, [&](ValsRef args) {
    Val context = orDefault(args[0]), dims = args[1], tensors = args[2];
    checkArguments(dims, tensors);
    Val status = body(context, dims, tensors);
    forEachBoxedOutput(tensors, [&](Val tensor) {
      code.when(~equal(status, +ONNXC_OK),
                [&] { code.call(entries.freeTensor, {context, tensor}); });
    });
    return status;
  });
}

/// Defines `exported`, which lacks the first argument in a static model.
void EntryPoints::forward(const Signature &exported, func::FuncOp generic) {
  code.function(exported, [&](ValsRef args) {
    SmallVector<Arg> arguments(args.begin(), args.end());
    if (model.dims.empty())
      arguments.insert(arguments.begin(), code.null());
    return code.call(generic, arguments);
  });
}

void EntryPoints::defineTypedRun(const Signature &exported,
                                 func::FuncOp generic) {
  code.function(exported, [&](ValsRef args) {
    size_t count = model.ports.size();
    kernel::Buffer tensors =
        code.stack(std::max<size_t>(count, 1), code.pointerType);
    for (auto [i, tensor] : llvm::enumerate(args.take_back(count)))
      tensors.store(i, tensor);
    Val dims = model.dims.empty() ? code.null() : args[1];
    return code.call(generic, {args[0], dims, tensors.base});
  });
}

void EntryPoints::define() {
  entries.workspaceBytes = code.helper(
      {"size_t", "generic_workspace", {kDims, {"size_t", "workers"}}},
      [&](ValsRef a) { return workspaceBytes(a[0], a[1]); });
  entries.outputShape =
      code.helper({"onnxc_status",
                   "generic_shape",
                   {kDims, {"size_t", "output"}, {"int64_t *", "shape"}}},
                  [&](ValsRef a) { return outputShape(a[0], a[1], a[2]); });
  entries.freeTensor = code.function(model.freeTensor(), [&](ValsRef a) {
    freeTensor(a[0], a[1]);
    return Val();
  });
  entries.brokenRule = defineBrokenRule();
  defineRuns();
  forward(model.workspaceQuery(), entries.workspaceBytes);
  forward(model.shapeQuery(), entries.outputShape);
  defineDescriptor(code, entries, options);
}

} // namespace onnxc::emit
