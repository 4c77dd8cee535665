//===- Containers.h - Sequences and optionals as plain tensors --*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_CONTAINERS_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_CONTAINERS_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// What is known of the shapes of some tensors.
struct Pattern {
  enum Kind { NoTensors, Ranked, Unranked };
  Kind kind = NoTensors;
  /// Empty where the tensors may differ.
  SmallVector<std::optional<Extent>, 4> extents;

  static Pattern of(ShapeRef shape);
  /// From a type that the file declares.
  static Pattern of(mlir::ShapedType type);
  /// What holds for the tensors of both.
  Pattern joined(const Pattern &other) const;
  /// With 0 for each extent that is unknown.
  Shape smallest() const;
  bool operator==(const Pattern &) const = default;
};

/// A list of tensors while its length is known. Otherwise it is *packed*: all
/// elements lie in one flat tensor, and each tensor has a row in a table.
class Sequence : public Composite {
public:
  /// A row holds an offset into the data, a rank, and extents padded with ones.
  enum Column { Offset, Rank, Extents, Columns = Extents + ONNXC_MAX_RANK };
  struct Packed {
    Tensor data, table;
  };

  Sequence(Builder &builder, Type element, Tensors items);
  Sequence(Packed packed, Pattern pattern);
  operator Lowered() const { return std::make_shared<Sequence>(*this); }

  Type type() const override;
  Extent length() const;
  Packed packed() const;
  /// `position` must be in range.
  Tensor at(const Extent &position) const;
  Sequence inserted(const Extent &position, Tensor item) const;
  Sequence erased(const Extent &position) const;

  Builder &builder;
  Type element;
  Pattern pattern;
  std::optional<Tensors> items;

private:
  Packed storage;
};

/// The table of a packed sequence, from columns of `count` rows.
Tensor sequenceTable(Tensor offsets, Tensor extents);

class Optional : public Composite {
public:
  /// `value` is a stand-in of the right type while `present` is false.
  Optional(Tensor present, Lowered value)
      : present(present), value(std::move(value)) {}
  operator Lowered() const { return std::make_shared<Optional>(*this); }

  Type type() const override;

  Tensor present;
  Lowered value;
};

/// Null if `value` is something else.
const Sequence *asSequence(const Lowered &value);
const Optional *asOptional(const Lowered &value);
/// What an optional holds, which fails the run if that is nothing. Any other
/// value stays as it is.
Lowered unwrap(const Lowered &value);

/// How a value crosses a branch or a loop, as a fixed number of tensors.
struct Form {
  bool isOptional = false, isSequence = false;
  Type element;
  Pattern pattern;

  static Form of(const Lowered &value);
  /// From a type that the file declares.
  static Form of(Type declared);
  /// The form that can hold the values of both.
  Form joined(const Form &other) const;
  bool operator==(const Form &) const = default;

  /// A sequence or tensor with as few elements as may be.
  Lowered standIn(Builder &builder) const;
  void flatten(const Lowered &value, Builder &builder, Tensors &parts) const;
  /// Takes its parts from the front of `parts`.
  Lowered rebuild(TensorsRef &parts) const;
};

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_CONTAINERS_H
