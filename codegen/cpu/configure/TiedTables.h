//===- TiedTables.h - Looks rows up in a product's weights ------*- C++ -*-===//
//
// A language model often uses one matrix twice:
//
//     x      = gather(table, tokens)
//     logits = matmul(h, transpose(table))
//
// The product needs it packed. To store it only once, the gather then reads its
// rows out of the packed form.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_CPU_CONFIGURE_TIEDTABLES_H
#define ONNXC_CODEGEN_CPU_CONFIGURE_TIEDTABLES_H

#include "dialects/nn/Builder.h"

namespace onnxc::cpu {

class TiedTables {
public:
  explicit TiedTables(mlir::Operation *root);

  /// Rewrites the gathers whose table has the columns of `product`'s weights
  /// for its rows. `packed` is what replaces that product.
  void share(mlir::Operation *product, nn::Tensor packed);

private:
  /// Those that take whole rows of a constant matrix.
  llvm::SmallVector<nn::GatherOp> gathers;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_CONFIGURE_TIEDTABLES_H
