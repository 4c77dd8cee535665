//===- Unrounded.h - Spelled-out attention on halves, as floats -*- C++ -*-===//
//
// On a GPU each operator on halves still rounds its result, and the next widens
// that again. One kernel of attention would keep floats between those steps, so
// it is looked for in a copy of them that does the same:
//
//     widen(round(softmax(widen(round(q * widen(repeat(k)))))))
//     becomes     softmax(            q * repeat(widen(k)))
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_NN_ATTENTION_UNROUNDED_H
#define ONNXC_LOWERING_NN_ATTENTION_UNROUNDED_H

#include "dialects/nn/Builder.h"

namespace onnxc::nn {

/// If `product` multiplies a softmax's result by halves, such a copy of it and
/// of the steps that lead to it. Otherwise `product` itself.
MatmulOp withoutRoundings(Builder &builder, MatmulOp product);

} // namespace onnxc::nn

#endif // ONNXC_LOWERING_NN_ATTENTION_UNROUNDED_H
