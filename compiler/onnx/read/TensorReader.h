//===- TensorReader.h - Tensors in all their storage forms ------*- C++ -*-===//

#ifndef ONNXC_COMPILER_ONNX_READ_TENSORREADER_H
#define ONNXC_COMPILER_ONNX_READ_TENSORREADER_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Location.h"
#include "llvm/Support/MemoryBuffer.h"

#include <onnx/onnx_pb.h>

namespace onnxc::onnxir {

using Bytes = std::unique_ptr<llvm::MemoryBuffer>;

/// No tensor has more elements, so that sizes in bits fit in 64 with room.
inline constexpr int64_t maxElements = int64_t{1} << 48;

/// The product of the extents, unless one is negative or they pass the limit.
std::optional<int64_t> countElements(llvm::ArrayRef<int64_t> shape);

/// Turns tensors into constants, in the form that ONNX.h describes.
class TensorReader {
public:
  explicit TensorReader(mlir::MLIRContext *context) : context(context) {}
  virtual ~TensorReader() = default;

  /// Reading a tensor again gives the same attribute. With `mayBeResource`
  /// false, its elements can be iterated whatever their number.
  mlir::FailureOr<mlir::ElementsAttr> read(const onnx::TensorProto &tensor,
                                           mlir::Location loc,
                                           bool mayBeResource = true);
  mlir::FailureOr<mlir::ElementsAttr>
  read(const onnx::SparseTensorProto &tensor, mlir::Location loc);

  /// The elements as `raw_data` would hold them, whichever field does.
  mlir::FailureOr<Bytes> packedBytes(const onnx::TensorProto &tensor,
                                     mlir::Location loc);

protected:
  /// The tensor's `raw_data`. This is asked once for each tensor.
  virtual Bytes takeRawData(const onnx::TensorProto &tensor);
  /// `size` bytes of external data.
  virtual mlir::FailureOr<Bytes> readExternal(const onnx::TensorProto &tensor,
                                              size_t size, mlir::Location loc);

private:
  mlir::FailureOr<mlir::RankedTensorType>
  typeOf(int32_t element, llvm::ArrayRef<int64_t> shape, mlir::Location loc);
  mlir::FailureOr<Bytes> elementBytes(const onnx::TensorProto &tensor,
                                      mlir::Location loc);
  mlir::ElementsAttr makeAttribute(mlir::RankedTensorType type, Bytes bytes,
                                   bool mayBeResource);

  mlir::MLIRContext *context;
  llvm::DenseMap<const void *, mlir::ElementsAttr> known;
  size_t resourceCount = 0;
  size_t sparseBytes = 0;
};

} // namespace onnxc::onnxir

#endif // ONNXC_COMPILER_ONNX_READ_TENSORREADER_H
