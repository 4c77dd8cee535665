//===- Regex.h - Compiles a regular expression to a DFA ---------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_OPS_TEXT_REGEX_H
#define ONNXC_LOWERING_ONNX_TO_NN_OPS_TEXT_REGEX_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// A deterministic automaton over ranges of code points.
struct Automaton {
  /// Nothing matches from `Dead`. A match starts in one of the others, by what
  /// comes before it.
  enum State { Dead, AtBeginning, AfterWord, AfterOther };

  /// Where each range after the first begins. A last one stands for the end.
  Ints boundaries;
  /// By state and then range: twice the next state, plus 1 if a match ends
  /// before that character.
  Ints transitions;
};

/// Takes RE2's syntax, but for Unicode classes, octal and quoting escapes and
/// the m flag.
Automaton compileRegex(StringRef pattern);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_OPS_TEXT_REGEX_H
