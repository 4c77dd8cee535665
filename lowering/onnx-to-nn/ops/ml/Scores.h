//===- Scores.h - What the models of ai.onnx.ml share -----------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_OPS_ML_SCORES_H
#define ONNXC_LOWERING_ONNX_TO_NN_OPS_ML_SCORES_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// In the order of TreeEnsemble's numbers for them.
enum class PostTransform { None, Softmax, Logistic, SoftmaxZero, Probit };

/// The first input as [samples, features]: f64 if it is that, and else f32.
Tensor samplesOf(Node &node);
/// A list attribute that must fill `shape`.
Tensor parameters(Node &node, StringRef name, IntsRef shape, Type element);
/// The classes' labels: strings, or else the integers of `integersName`.
Tensor classLabels(Node &node, StringRef integersName);

PostTransform postTransformOf(Node &node);
/// Of [samples, classes].
Tensor transformScores(Tensor scores, PostTransform transform);
/// The first column that holds each row's greatest score.
Tensor bestColumn(Tensor scores);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_OPS_ML_SCORES_H
