//===- LaunchPlan.cpp - A GPU's host program as JSON ----------------------===//
//
// Every value is an integer, device addresses included, and is written as an
// expression: a number, a variable's name, or a list of an operator and its
// operands.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/plan/LaunchPlan.h"

#include "codegen/emit/Instructions.h"
#include "codegen/emit/interface/Names.h"
#include "dialects/onnx/ElementTypes.h"
#include "dialects/schedule/Schedule.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
namespace json = llvm::json;

namespace onnxc::emit {
namespace {

/// Goes up whenever a reader of an earlier plan would misread this one.
constexpr int64_t kPlanVersion = 1;

json::Value textOf(StringRef text) { return json::fixUTF8(text); }

json::Value apply(StringRef op, json::Value a, json::Value b) {
  return json::Array{op, std::move(a), std::move(b)};
}

/// The schedule divides only what is not negative, and compares with signs.
StringRef operatorOf(Operation *op) {
  StringRef name = op->getName().stripDialect();
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    name = arith::stringifyCmpIPredicate(compare.getPredicate());
  // clang-format off
  return llvm::StringSwitch<StringRef>(name)
      .Case("addi", "+").Case("subi", "-").Case("muli", "*")
      .Case("divui", "floordiv").Case("remui", "mod")
      .Case("shli", "<<").Cases({"shrsi", "shrui"}, ">>")
      .Case("minsi", "min").Case("maxsi", "max")
      .Case("andi", "&").Case("ori", "|").Case("xori", "^")
      .Case("eq", "==").Case("ne", "!=").Case("slt", "<").Case("sle", "<=")
      .Case("select", "select")
      .Default("");
  // clang-format on
}

class PlanWriter {
public:
  PlanWriter(const Interface &model, const Weights &weights);

  json::Value expression(const Extent &extent);
  json::Array expressions(nn::ShapeRef extents);
  json::Array steps(Block &block);

private:
  std::string newVariable() { return "v" + std::to_string(variableCount++); }
  const std::string &variableFor(const nn::Atom &symbol);
  json::Value expression(const nn::Atom &atom);
  json::Value expression(Value value);
  json::Value argument(BlockArgument value) const;
  /// A new variable, which from now on stands for the result of `op`.
  std::string resultOf(Operation *op) {
    return variables[op->getResult(0)] = newVariable();
  }
  json::Object launch(schedule::LaunchOp op);
  json::Object load(kernel::LoadOp op);
  json::Object step(Operation *op);

  const Interface &model;
  const Weights &weights;
  llvm::StringMap<std::string> symbols;
  DenseMap<Value, std::string> variables;
  int64_t variableCount = 0;
};

PlanWriter::PlanWriter(const Interface &model, const Weights &weights)
    : model(model), weights(weights) {
  for (auto [i, dim] : llvm::enumerate(model.dims))
    symbols[dim.symbol.asSymbol()->name] = "dim" + std::to_string(i);
}

const std::string &PlanWriter::variableFor(const nn::Atom &symbol) {
  std::string &name = symbols[symbol.name];
  if (name.empty())
    name = newVariable();
  return name;
}

json::Value PlanWriter::expression(const nn::Atom &atom) {
  if (atom.kind == nn::Atom::Symbol)
    return variableFor(atom);
  json::Value a = expression(atom.lhs), b = expression(atom.rhs);
  if (atom.kind == nn::Atom::Broadcast)
    return json::Array{"select", apply("==", a, 1), b, a};
  if (atom.kind == nn::Atom::Min || atom.kind == nn::Atom::Max)
    return apply(atom.kind == nn::Atom::Min ? "min" : "max", a, b);
  return apply(atom.kind == nn::Atom::Mod ? "mod" : "floordiv", a,
               atom.rhs.isConstant() ? b : apply("max", b, 1));
}

json::Value PlanWriter::expression(const Extent &given) {
  Extent extent = substitute(given, schedule::workers(), 1);
  std::optional<json::Value> sum;
  if (extent.constantTerm() || extent.isConstant())
    sum = extent.constantTerm();
  for (const nn::Term &term : extent.terms()) {
    std::optional<json::Value> product;
    if (term.coefficient != 1)
      product = term.coefficient;
    for (const nn::Atom *factor : term.factors)
      product = product ? apply("*", std::move(*product), expression(*factor))
                        : expression(*factor);
    sum = sum ? apply("+", std::move(*sum), std::move(*product)) : *product;
  }
  return *sum;
}

json::Array PlanWriter::expressions(nn::ShapeRef extents) {
  return json::Array(llvm::map_range(
      extents, [&](const Extent &extent) { return expression(extent); }));
}

json::Value PlanWriter::argument(BlockArgument value) const {
  size_t number = value.getArgNumber(), inputs = model.inputCount();
  return number < inputs ? "input" + std::to_string(number)
                         : "output" + std::to_string(number - inputs);
}

/// A value that could change before its use has been assigned to a variable.
/// Any other is written as an expression of its operands.
json::Value PlanWriter::expression(Value value) {
  using namespace schedule;
  if (auto known = variables.find(value); known != variables.end())
    return known->second;
  if (auto given = dyn_cast<BlockArgument>(value))
    return argument(given);
  return llvm::TypeSwitch<Operation *, json::Value>(value.getDefiningOp())
      .Case([&](arith::ConstantOp op) {
        APInt number = cast<IntegerAttr>(op.getValue()).getValue();
        return number.getBitWidth() == 1 ? int64_t{number.isOne()}
                                         : number.getSExtValue();
      })
      .Case<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtUIOp>(
          [&](auto op) { return expression(op.getIn()); })
      .Case([&](ConstantOp op) {
        return apply("+", "weights", weights.offsetOf(op.getValue()));
      })
      .Case([&](WorkspaceOp op) {
        return apply("+", "workspace", expression(op.getOffset()));
      })
      .Case([](SeedOp) { return "seed"; })
      .Case([](StatusOp) { return "status"; })
      .Default([&](Operation *op) {
        if (operatorOf(op).empty())
          llvm::report_fatal_error("a launch plan cannot hold " +
                                   op->getName().getStringRef());
        json::Array list{operatorOf(op)};
        for (Value operand : op->getOperands())
          list.push_back(expression(operand));
        return list;
      });
}

json::Object PlanWriter::launch(schedule::LaunchOp op) {
  auto pointerTo = [&](Value buffer) { return expression(buffer); };
  return json::Object{
      {"op", "launch"},
      {"kernel", op.getCallee()},
      {"blocks", expression(op.getItems())},
      {"pointers", json::Array(llvm::map_range(op.getBuffers(), pointerTo))},
      {"integers", expressions(op.getSymbols())}};
}

json::Object assignment(const std::string &variable, json::Value value) {
  return json::Object{
      {"op", "set"}, {"to", variable}, {"value", std::move(value)}};
}

json::Object PlanWriter::load(kernel::LoadOp op) {
  json::Value base = expression(op.getBase());
  if (op.getBase().getDefiningOp<kernel::StackOp>())
    return assignment(resultOf(op), base);
  int64_t bytes = op.getType().getIntOrFloatBitWidth() / 8;
  json::Value offset = apply("*", expression(op.getOffset()), bytes);
  return json::Object{{"op", "read"},
                      {"to", resultOf(op)},
                      {"source", apply("+", base, offset)},
                      {"bytes", bytes}};
}

/// Empty for an op that is only part of expressions.
json::Object PlanWriter::step(Operation *op) {
  using namespace schedule;
  using json::Object;
  return llvm::TypeSwitch<Operation *, Object>(op)
      .Case([&](LaunchOp op) { return launch(op); })
      .Case([&](kernel::LoadOp op) { return load(op); })
      .Case([&](kernel::StackOp op) { return assignment(resultOf(op), 0); })
      .Case([&](kernel::StoreOp op) {
        return assignment(variables.at(op.getBase()),
                          expression(op.getValue()));
      })
      .Case([&](EvalOp op) {
        json::Value value = expression(op.getExtent());
        return assignment(resultOf(op), value);
      })
      .Case([&](ViewOp op) {
        json::Value value =
            apply("+", expression(op.getBase()), expression(op.getOffset()));
        return assignment(resultOf(op), value);
      })
      .Case([&](SetOp op) {
        json::Value value = expression(op.getValue());
        return assignment(variableFor(*op.getSymbol().asSymbol()), value);
      })
      .Case([&](CopyOp op) {
        return Object{{"op", "copy"},
                      {"source", expression(op.getSource())},
                      {"target", expression(op.getTarget())},
                      {"bytes", expression(op.getBytes())}};
      })
      .Case([&](HeapOp op) {
        return Object{{"op", "reserve"},
                      {"to", resultOf(op)},
                      {"block", op.getSlot()},
                      {"bytes", expression(op.getBytes())},
                      {"keep", op.getKeep()}};
      })
      .Case([&](BoxOp op) {
        unsigned number = cast<BlockArgument>(op.getTensor()).getArgNumber();
        return Object{{"op", "output"},
                      {"to", resultOf(op)},
                      {"index", number - model.inputCount()},
                      {"shape", expressions(model.ports[number].shape)},
                      {"bytes", expression(op.getBytes())}};
      })
      .Case([&](CheckOp op) {
        return Object{{"op", "check"},
                      {"condition", expression(op.getCondition())},
                      {"status", op.getStatus()}};
      })
      .Case([&](scf::IfOp op) {
        return Object{
            {"op", "if"},
            {"condition", expression(op.getCondition())},
            {"then", steps(*op.thenBlock())},
            {"else", op.elseBlock() ? steps(*op.elseBlock()) : json::Array()}};
      })
      .Case([&](scf::WhileOp op) {
        return Object{
            {"op", "loop"},
            {"before", steps(*op.getBeforeBody())},
            {"condition", expression(op.getConditionOp().getCondition())},
            {"body", steps(*op.getAfterBody())}};
      })
      .Default([](Operation *) { return Object(); });
}

json::Array PlanWriter::steps(Block &block) {
  json::Array list;
  for (Operation &op : block)
    if (json::Object next = step(&op); !next.empty())
      list.push_back(std::move(next));
  return list;
}

json::Value describePort(const Port &port, PlanWriter &writer) {
  json::Object fields{{"name", textOf(port.onnxName)},
                      {"type", onnxir::elementTypeName(port.type)}};
  if (!port.isBoxed()) {
    fields["shape"] = writer.expressions(port.shape);
    fields["bytes"] = writer.expression(port.bytes);
  }
  if (port.partner >= 0) {
    fields["partner"] = port.partner;
    fields["layout"] = writer.expressions(port.layout);
  }
  return fields;
}

json::Value describeKernel(func::FuncOp kernel) {
  Launch launch(kernel);
  return json::Object{{"name", kernel.getName()},
                      {"threads", launch.threads},
                      {"shared_bytes", launch.sharedBytes},
                      {"starts_early", launch.isDependentLaunch},
                      {"nodes", describeNodes(kernel.getLoc())}};
}

} // namespace

void printLaunchPlan(raw_ostream &os, ModuleOp module, const Interface &model,
                     const Weights &weights, const Options &options) {
  PlanWriter writer(model, weights);
  json::Array dims, inputs, outputs, kernels;
  for (const Dim &dim : model.dims)
    dims.push_back(json::Object{{"name", textOf(dim.symbol.asSymbol()->name)},
                                {"min", dim.symbol.range().min},
                                {"max", dim.symbol.range().max}});
  for (const Port &port : model.ports)
    (port.isOutput ? outputs : inputs).push_back(describePort(port, writer));
  for (auto function : module.getOps<func::FuncOp>())
    if (cuda::isKernel(function))
      kernels.push_back(describeKernel(function));

  // Written by hand, for a fixed order and a line for each item of a list.
  auto field = [&](StringRef key, const json::Value &value) {
    os << ",\n \"" << key << "\": " << value;
  };
  auto list = [&](StringRef key, const json::Array &items) {
    os << ",\n \"" << key << "\": [";
    for (auto [i, item] : llvm::enumerate(items))
      os << (i ? ",\n  " : "\n  ") << item;
    os << "]";
  };
  os << R"({"about": ")" << kGeneratedMarker << ": the launch plan of "
     << model.name << "\"";
  field("version", kPlanVersion);
  field("gpu", model.gpu->name);
  field("weights", json::Object{{"file", textOf(options.weightsName)},
                                {"offset", weights.fileHeader().bytes().size()},
                                {"bytes", weights.size()}});
  list("dims", dims);
  list("requires", writer.expressions(model.conditions));
  list("inputs", inputs);
  list("outputs", outputs);
  field("workspace_bytes", writer.expression(model.workspace));
  list("kernels", kernels);
  list("steps",
       writer.steps(module.lookupSymbol<func::FuncOp>("main").front()));
  os << "}\n";
}

} // namespace onnxc::emit
