//===- Schemas.cpp - The standard's definitions of operators --------------===//

#include "dialects/onnx/Schemas.h"

#include "dialects/onnx/Attributes.h"
#include "support/Diagnostics.h"
#include "llvm/Support/FormatVariadic.h"

#include <onnx/defs/operator_sets.h>
#include <onnx/defs/operator_sets_ml.h>
#include <onnx/defs/operator_sets_preview.h>
#include <onnx/defs/operator_sets_training.h>

#include <deque>
#include <mutex>

using namespace mlir;
using onnx::OpSchema;

namespace onnxc::onnxir {
namespace {

/// libonnx's own registry builds all 700 schemas at once, which would be a good
/// part of a small model's compile time. This one builds those asked for.
struct SchemaMaker {
  StringLiteral domain, name;
  OpSchema (*make)();
};

constexpr StringLiteral domainOnnx = "", domainOnnxML = "ai.onnx.ml",
                        domainOnnxPreview = "ai.onnx.preview";

constexpr SchemaMaker schemaMakers[] = {
#define SCHEMA(Domain, version, Name)                                          \
  {domain##Domain, #Name,                                                      \
   onnx::GetOpSchema<onnx::ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME(                \
       Domain, version, Name)>},
#include "dialects/onnx/Schemas.def"
};

std::string qualifiedName(const OpSchema &schema) {
  return schema.domain().empty() ? schema.Name()
                                 : schema.domain() + "." + schema.Name();
}

/// Why a node does not follow a schema.
struct Misfit {
  Problem problem;
  std::string cause;
  /// Whether the node has something extra, which another version may explain.
  bool isExtra = false;
};

std::optional<Misfit> checkOperands(const Node &node, const OpSchema &schema) {
  auto count = static_cast<int>(node.inputs.size());
  if (count > schema.max_input())
    return Misfit{Problem::BadOperands,
                  llvm::formatv("it has {0} inputs but takes at most {1}",
                                count, schema.max_input()),
                  true};
  for (int i = 0; i < std::max(count, schema.min_input()); ++i) {
    const auto &formal =
        schema.inputs()[std::min<size_t>(i, schema.inputs().size() - 1)];
    if (!node.input(i) && formal.GetOption() != OpSchema::Optional)
      return Misfit{
          Problem::BadOperands,
          llvm::formatv("input {0} ({1}) is missing", i, formal.GetName())};
  }
  if (std::cmp_greater(node.outputCount, schema.max_output()))
    return Misfit{Problem::BadOperands,
                  llvm::formatv("it has {0} outputs but gives at most {1}",
                                node.outputCount, schema.max_output())};
  return std::nullopt;
}

std::optional<Misfit> checkAttributes(const Node &node,
                                      ArrayRef<StringRef> graphs,
                                      const OpSchema &schema) {
  llvm::SmallMapVector<StringRef, AttributeKind, 8> given;
  for (NamedAttribute attribute : node.attributes)
    given[attribute.getName()] = kindOf(attribute.getValue());
  for (StringRef name : graphs)
    given[name] = onnx::AttributeProto::GRAPH;

  for (auto [name, kind] : given) {
    auto formal = schema.attributes().find(name.str());
    if (formal == schema.attributes().end())
      return Misfit{Problem::BadAttribute,
                    llvm::formatv("the operator has no attribute '{0}'", name),
                    true};
    AttributeKind wanted = formal->second.type;
    if (wanted == onnx::AttributeProto::SPARSE_TENSOR)
      wanted = onnx::AttributeProto::TENSOR;
    if (kind != wanted)
      return Misfit{Problem::BadAttribute,
                    llvm::formatv("attribute '{0}' has type {1}, not {2}", name,
                                  kindName(kind), kindName(wanted))};
  }
  for (const auto &[name, formal] : schema.attributes())
    if (formal.required && !given.contains(name) && name != "consumed_inputs")
      return Misfit{Problem::BadAttribute,
                    llvm::formatv("attribute '{0}' is missing", name)};
  return std::nullopt;
}

std::optional<Misfit> check(const Node &node, ArrayRef<StringRef> graphs,
                            const OpSchema &schema) {
  std::optional<Misfit> misfit = checkAttributes(node, graphs, schema);
  return misfit ? misfit : checkOperands(node, schema);
}

/// Python's helpers type an attribute by its value, so `alpha=1` arrives as an
/// integer and an empty list as any kind of list.
void coerceAttributes(Node &node, const OpSchema &schema, Location loc) {
  for (const auto &[name, formal] : schema.attributes()) {
    Attribute given = node.attributes.get(name);
    if (!given || kindOf(given) == formal.type)
      continue;
    if (Attribute coerced = coerce(given, formal.type)) {
      report(loc, Problem::ToleratedViolation)
          << "attribute '" << name << "' has type " << kindName(kindOf(given))
          << ", not " << kindName(formal.type);
      node.attributes.set(name, coerced);
    }
  }
}

} // namespace

ArrayRef<const OpSchema *> schemaHistory(StringRef name) {
  static std::mutex mutex;
  static std::deque<OpSchema> storage;
  static llvm::StringMap<std::vector<const OpSchema *>> histories;

  std::scoped_lock lock(mutex);
  auto [entry, isNew] = histories.try_emplace(name);
  std::vector<const OpSchema *> &history = entry->second;
  if (!isNew)
    return history;
  for (const SchemaMaker &maker : schemaMakers) {
    if (!name.starts_with(maker.domain) || !name.ends_with(maker.name))
      continue;
    OpSchema schema = maker.make();
    if (qualifiedName(schema) != name)
      continue;
    schema.Finalize();
    history.push_back(&storage.emplace_back(std::move(schema)));
  }
  llvm::sort(history, [](const OpSchema *a, const OpSchema *b) {
    return a->since_version() < b->since_version();
  });
  return history;
}

OperatorFacts factsOf(StringRef name) {
  OperatorFacts facts;
  for (const onnx::OpSchema *schema : schemaHistory(name)) {
    facts.versions.push_back(schema->SinceVersion());
    facts.hasFunctionBody =
        schema->HasFunction() || schema->HasContextDependentFunction();
    facts.isDeprecated = schema->Deprecated();
  }
  return facts;
}

std::vector<std::string> standardOperators() {
  std::vector<std::string> names;
  for (const onnx::OpSchema &schema : onnx::OpSchemaRegistry::get_all_schemas())
    names.push_back(qualifiedName(schema));
  return names;
}

bool hasFixedOutputs(StringRef name) {
  ArrayRef<const OpSchema *> history = schemaHistory(name);
  return !history.empty() &&
         history.back()->outputs().back().GetOption() != OpSchema::Variadic;
}

bool hasAttribute(StringRef name, StringRef attribute) {
  return schemaHistory(name).back()->attributes().contains(attribute.str());
}

int newestOpset(StringRef domain) {
  const auto &ranges =
      onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  auto range = ranges.find(domain.str());
  return range == ranges.end() ? 0 : range->second.second;
}

void fillDefaults(StringRef name, NamedAttrList &attributes,
                  MLIRContext *context) {
  ArrayRef<const OpSchema *> history = schemaHistory(name);
  if (history.empty())
    return;
  for (const auto &[key, formal] : history.back()->attributes())
    if (formal.default_value.has_type() && !attributes.get(key))
      if (Attribute value = readPlainAttribute(formal.default_value, context))
        attributes.set(key, value);
}

FailureOr<int> checkNode(Node &node, ArrayRef<StringRef> graphs, int opset,
                         Location loc) {
  ArrayRef<const OpSchema *> history = schemaHistory(node.name);
  if (history.empty())
    return 0;
  const OpSchema *schema = history.front();
  for (const OpSchema *version : history)
    if (version->since_version() <= opset)
      schema = version;

  coerceAttributes(node, *schema, loc);
  if (std::optional<Misfit> misfit = check(node, graphs, *schema)) {
    // Tools that renumber a model's opset leave its nodes as they were.
    auto candidates = llvm::reverse(history);
    auto other = llvm::find_if(candidates, [&](const OpSchema *version) {
      return misfit->isExtra && !check(node, graphs, *version);
    });
    if (other == candidates.end())
      return report(loc, misfit->problem) << misfit->cause;
    schema = *other;
    report(loc, Problem::ToleratedViolation)
        << "the node has the form of opset " << schema->since_version()
        << ", but the model imports opset " << opset;
  } else if (schema->since_version() > opset) {
    report(loc, Problem::ToleratedViolation)
        << "the operator dates from opset " << schema->since_version()
        << ", but the model imports opset " << opset;
  }
  return schema->since_version();
}

bool hasFunctionBody(Operation *op) {
  ArrayRef<const onnx::OpSchema *> history = schemaHistory(operatorName(op));
  return !history.empty() && (history.back()->HasFunction() ||
                              history.back()->HasContextDependentFunction());
}

FailureOr<Values> expandFunction(Operation *op, ArrayRef<Type> operandTypes,
                                 OpBuilder &builder) {
  auto *dialect = op->getContext()->getLoadedDialect<ONNXDialect>();
  return dialect->functionReader(op, operandTypes, builder);
}

} // namespace onnxc::onnxir
