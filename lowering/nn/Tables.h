//===- Tables.h - Functions of one byte, as tables --------------*- C++ -*-===//

#ifndef ONNXC_LOWERING_NN_TABLES_H
#define ONNXC_LOWERING_NN_TABLES_H

#include "dialects/nn/Builder.h"

namespace onnxc::nn {

/// quantize(x, scale, zero) as a look-up, if `x` is a function of one tensor of
/// bytes and targets might round some result differently. Otherwise null.
Tensor tabulate(Tensor x, Tensor scale, Tensor zero);

} // namespace onnxc::nn

#endif // ONNXC_LOWERING_NN_TABLES_H
