//===- Names.h - Users' names as C identifiers and text ---------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_INTERFACE_NAMES_H
#define ONNXC_CODEGEN_EMIT_INTERFACE_NAMES_H

#include "mlir/IR/Location.h"

#include <string>

namespace onnxc::emit {

/// The runs of ASCII letters and digits in `text`, joined by `_`, or `fallback`
/// when there is none.
std::string words(llvm::StringRef text, llvm::StringRef fallback);

/// `words` as an identifier: `_` goes before a digit, and after a name that C,
/// C++ or their headers may have taken.
std::string identifier(llvm::StringRef words);

/// Such as `float x` or `char *p`.
std::string declaration(llvm::StringRef type, llvm::StringRef name);

/// A C string literal of printable ASCII, which is also safe in any comment.
std::string quoted(llvm::StringRef text);
/// The same without the quotation marks.
std::string escaped(llvm::StringRef text);

/// `text` as adjacent literals, since compilers limit the length of each.
std::string quotedInPieces(llvm::StringRef text, llvm::StringRef separator);

/// The first few ONNX nodes behind `loc`, for a comment: `Conv "stem", Relu`.
std::string describeNodes(mlir::Location loc);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_INTERFACE_NAMES_H
