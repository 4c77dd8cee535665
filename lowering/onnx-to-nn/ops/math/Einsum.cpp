//===- Einsum.cpp - Einsum, as a chain of matrix products -----------------===//

#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"

#include "llvm/ADT/StringExtras.h"

namespace onnxc::lowering {

namespace {
/// A letter, or for the axes of an ellipsis their negative position in it.
using Labels = Ints;

struct Factor {
  Tensor value;
  Labels labels;

  bool has(int64_t label) const { return llvm::is_contained(labels, label); }
  int64_t axisOf(int64_t label) const {
    return llvm::find(labels, label) - labels.begin();
  }
};
} // namespace

[[noreturn]] static void badEquation(const Twine &why) {
  fail(Problem::BadAttribute, "the equation " + why);
}

/// An ellipsis stands for `spare` axes.
static Labels parseTerm(StringRef term, int64_t spare) {
  Labels labels;
  auto [before, after] = term.split("...");
  llvm::append_range(labels, before);
  if (term.contains("..."))
    labels.append(axisRange(-spare, 0));
  llvm::append_range(labels, after);
  if (!llvm::all_of(before, llvm::isAlpha) ||
      !llvm::all_of(after, llvm::isAlpha))
    badEquation("has the malformed term '" + term + "'");
  return labels;
}

/// Takes the diagonal wherever a label repeats.
static Factor withDistinctLabels(Tensor x, const Labels &labels) {
  Factor factor;
  Shape shape;
  Ints axes;
  for (auto [label, extent] : llvm::zip(labels, x.shape())) {
    if (!factor.has(label)) {
      factor.labels.push_back(label);
      shape.push_back(extent);
    }
    axes.push_back(factor.axisOf(label));
    x.builder().requireEqual(extent, shape[axes.back()],
                             "the extents of a repeated label");
  }
  factor.value = shape.size() == labels.size() ? x : gather(x, {}, axes, shape);
  return factor;
}

/// The ellipsis, and then in order the letters that occur once.
static Labels implicitResult(StringRef terms, int64_t spare) {
  Labels labels = axisRange(-spare, 0);
  for (char letter : terms)
    if (llvm::isAlpha(letter) && terms.count(letter) == 1)
      labels.push_back(letter);
  llvm::sort(labels);
  return labels;
}

/// Sums over all labels but `kept`, which it must have, and orders them so.
static Tensor arrange(const Factor &factor, const Labels &kept) {
  Ints order, summed;
  for (int64_t label : kept)
    order.push_back(factor.axisOf(label));
  for (int64_t label : factor.labels)
    if (!llvm::is_contained(kept, label))
      summed.push_back(factor.axisOf(label));
  order.append(summed);
  return dropAxes(transpose(sum(factor.value, summed), order),
                  axisRange(std::ssize(kept), std::ssize(order)));
}

/// One batched product, which sums over the labels that are not `needed` later.
static Factor contract(const Factor &a, const Factor &b,
                       llvm::function_ref<bool(int64_t)> needed) {
  struct Group {
    Labels labels;
    Shape shape;
  } batch, rows, inner, columns;
  auto add = [](Group &group, int64_t label, const Extent &extent) {
    group.labels.push_back(label);
    group.shape.push_back(extent);
  };
  for (auto [label, extent] : llvm::zip(a.labels, a.value.shape())) {
    if (b.has(label))
      add(needed(label) ? batch : inner, label,
          broadcastShapes(a.value.builder(), {extent},
                          {b.value.dim(b.axisOf(label))})[0]);
    else if (needed(label))
      add(rows, label, extent);
  }
  for (auto [label, extent] : llvm::zip(b.labels, b.value.shape()))
    if (!a.has(label) && needed(label))
      add(columns, label, extent);

  auto join = [&](const Group &first, const Group &second) {
    Group all = batch;
    for (const Group *group : {&first, &second}) {
      all.labels.append(group->labels);
      all.shape.append(group->shape);
    }
    return all;
  };
  auto matrices = [&](const Factor &factor, const Group &down,
                      const Group &across) {
    Group all = join(down, across);
    Shape shape = batch.shape;
    shape.append({product(down.shape), product(across.shape)});
    return reshape(broadcastTo(arrange(factor, all.labels), all.shape), shape);
  };
  Tensor left = matrices(a, rows, inner), right = matrices(b, inner, columns);
  Group result = join(rows, columns);
  return {reshape(inner.labels.empty() ? left * right : matmul(left, right),
                  result.shape),
          result.labels};
}

static SmallVector<Factor> parseFactors(StringRef text, TensorsRef inputs) {
  SmallVector<StringRef> terms;
  text.split(terms, ',');
  if (terms.size() != inputs.size())
    badEquation("has " + Twine(terms.size()) + " terms for " +
                Twine(inputs.size()) + " inputs");
  SmallVector<Factor> factors;
  for (auto [term, x] : llvm::zip(terms, inputs)) {
    Labels labels =
        parseTerm(term, x.rank() - llvm::count_if(term, llvm::isAlpha));
    if (std::ssize(labels) != x.rank())
      badEquation("has the term '" + term + "' for the shape " +
                  pretty(x.shape()));
    // Products of narrow integers wrap the same way in 32 bits.
    bool narrow = !isFloat(x) && byteWidth(x.elementType()) < 4;
    factors.push_back(withDistinctLabels(narrow ? toI32(x) : x, labels));
  }
  return factors;
}

static Tensor lowerEinsum(Node &node) {
  std::string equation = node.getString("equation").str();
  llvm::erase(equation, ' ');
  auto [terms, resultTerm] = StringRef(equation).split("->");
  SmallVector<Factor> factors = parseFactors(terms, node.inputs());
  int64_t spare = 0;
  for (const Factor &factor : factors)
    for (int64_t label : factor.labels)
      spare = std::max(spare, -label);
  Labels result = StringRef(equation).contains("->")
                      ? parseTerm(resultTerm, spare)
                      : implicitResult(terms, spare);

  Factor total = factors.front();
  for (size_t i = 1; i < factors.size(); ++i)
    total = contract(total, factors[i], [&](int64_t label) {
      return llvm::is_contained(result, label) ||
             llvm::any_of(
                 llvm::drop_begin(factors, i + 1),
                 [&](const Factor &later) { return later.has(label); });
    });
  for (int64_t label : result)
    if (!total.has(label) || llvm::count(result, label) > 1)
      badEquation("has a result label that is repeated, or that no input has");
  return cast(arrange(total, result), node.input(0).elementType());
}

void addEinsum(OperatorTable &table) {
  table.addWidened("Einsum", lowerEinsum);
}

} // namespace onnxc::lowering
