//===- Regex.h - Compiles a regular expression to a DFA ---------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_REGEX_H
#define ONNXC_LOWERING_ONNX_TO_NN_REGEX_H

#include "lowering/onnx-to-nn/Node.h"

namespace onnxc::lowering {

/// A deterministic automaton over ranges of code points. State 0 is the one
/// from which nothing matches.
struct Automaton {
  /// Where each range after the first begins.
  Ints boundaries;
  /// By state and then range.
  Ints transitions;
  /// By state: whether a match ends here if the text does, and if it goes on.
  Ints acceptsAtEnd, acceptsWithin;
  /// The first state at the text's beginning, and anywhere else.
  int64_t startAtBeginning, startWithin;
};

/// Takes RE2's syntax, but for word boundaries, Unicode classes and the m flag.
Automaton compileRegex(StringRef pattern);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_REGEX_H
