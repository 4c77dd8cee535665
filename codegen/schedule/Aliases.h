//===- Aliases.h - Which tensors share memory -------------------*- C++ -*-===//
//
// A scatter or an insert changes a few elements of its input, so its dispatch
// is *tied* to that input and writes nothing else:
//
//     %row = slice %x              // a view: it lies in the memory of %x
//     %y   = dispatch(%x, %new)    // tied to %x
//     %z   = dispatch(%row)
//
// Here %y has to start as a copy of %x, because %row is read afterwards. With
// the last two lines swapped, %y could *take over* the memory of %x. Nothing
// reads %x or its views from then on, so %y counts as the memory's new owner.
// The results of a branch or a loop can take over memory by the same rule.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_SCHEDULE_ALIASES_H
#define ONNXC_CODEGEN_SCHEDULE_ALIASES_H

#include "dialects/schedule/Schedule.h"

namespace onnxc::schedule {

namespace attrs {
/// On a tied dispatch: it writes only elements that have no value yet, those of
/// an nn.empty or past the end of a state. Such a *fill* is always in place,
/// and views of the earlier contents stay valid.
inline constexpr llvm::StringLiteral kFills = "schedule.fills";
/// On a tied dispatch: its kernel also reads the input that it is tied to.
inline constexpr llvm::StringLiteral kReadsTied = "schedule.reads_tied";
} // namespace attrs

/// The input that `tensor` is tied to, or null.
mlir::Value tiedInputOf(mlir::Value tensor);
/// Whether `op` is a tied dispatch other than a fill.
bool isUpdate(mlir::Operation *op);

/// What lies under the views and fills that lead to `tensor`.
mlir::Value ownerOf(mlir::Value tensor);

/// Whether `op` is the last to need the memory of `tensor`, and that memory is
/// neither a constant's nor, but for a state, the caller's. `op` is a dispatch
/// or a loop that has `tensor` as an operand, or an nn.if whose branches use
/// it.
bool mayOverwrite(mlir::Operation *op, mlir::Value tensor);
/// The same for the tied input of an update.
bool mayUpdateInPlace(DispatchOp update);

/// The kernel's result or empty tensor that becomes all of `tensor`, through
/// reshapes and changes in place. If that is given a place in advance, `tensor`
/// ends up there without a copy. Null if there is none.
mlir::Value writtenAs(mlir::Value tensor);

/// The tensor that `yielded` is a view or an update of, from before its branch
/// or trip began. Null if it is made anew there.
mlir::Value earlierVersionOf(mlir::OpOperand &yielded);
/// The same for a result of an nn.if, from whichever branch has one.
mlir::Value earlierVersionOf(nn::IfOp op, unsigned result);

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_ALIASES_H
