//===- Scaling.h - The float steps from integers to codes -------*- C++ -*-===//

#ifndef ONNXC_LOWERING_NN_INTEGERS_SCALING_H
#define ONNXC_LOWERING_NN_INTEGERS_SCALING_H

#include "dialects/nn/Builder.h"

namespace onnxc::nn {

/// The f32 ops by constants that lead to a `quantize` to bytes, such as
///
///     quantize(max(float(sums) * scale, 0) * factor)
///
/// None of them turns a larger operand into a smaller result. The constants may
/// differ from channel to channel.
class Scaling {
public:
  /// None unless `quantize` has constant parameters and one zero point.
  static std::optional<Scaling> of(Builder &builder, MapOp quantize);

  int64_t channels() const { return product(channelShape).value(); }
  /// What the kernel computes for `x` in one channel, to the bit.
  int64_t code(float x, int64_t channel) const;
  /// The same before rounding, and without any minimum or maximum.
  float unclipped(float x, int64_t channel) const;
  Tensor unclipped(Tensor x) const;
  /// By how much the code rises with `x`.
  double slope(int64_t channel) const;
  /// The least and the greatest code. None if they depend on the channel.
  std::optional<Interval> levels() const;
  /// The values that `source` can have in each channel, if it is of integers.
  llvm::SmallVector<Interval> domains() const;
  /// `x`, which is like `source`, through the reshapes among the ops.
  Tensor reshaped(Tensor x) const { return reshape(x, shape); }

  /// What the ops start from: i32 that they convert first, or else f32.
  Tensor source;
  /// The constants' shape, which broadcasts to the result's.
  Shape channelShape;
  int64_t zero = 0;

private:
  struct Step {
    Fn fn;
    Tensor constant;
    /// One for each channel.
    llvm::SmallVector<double> values;
  };

  bool prepend(Fn fn, mlir::Value constant);
  bool takeProducer();
  float apply(float x, int64_t channel, bool clips) const;

  llvm::SmallVector<Step> steps;
  Shape shape;
  Interval codes;
  bool hasReshape = false;
};

} // namespace onnxc::nn

#endif // ONNXC_LOWERING_NN_INTEGERS_SCALING_H
