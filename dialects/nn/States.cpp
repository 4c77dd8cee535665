//===- States.cpp - Which output is the next value of an input ------------===//

#include "dialects/nn/States.h"

#include "dialects/nn/NN.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace onnxc::nn {

bool isNamedAsState(StringRef input) {
  return input.contains("past") || input.contains("cache") ||
         (input.contains("state") && !input.contains("hidden_states"));
}

/// What exporters would call the output that belongs to `input`.
static SmallVector<std::string> likelyOutputs(StringRef input) {
  SmallVector<std::string> names;
  for (StringRef past : {"past_key_values", "past"})
    if (auto [before, after] = input.split(past); before != input)
      names.push_back((before + "present" + after).str());
  if (input.starts_with("in_"))
    names.push_back(("out" + input.drop_front(2)).str());
  if (input.ends_with("_in"))
    names.push_back((input.drop_back(2) + "out").str());
  names.push_back(("new_" + input).str());
  return names;
}

SmallVector<StringRef> tensorNames(ArrayAttr attributes) {
  SmallVector<StringRef> names;
  for (Attribute each :
       attributes ? attributes.getValue() : ArrayRef<Attribute>()) {
    auto name = cast<DictionaryAttr>(each).getAs<StringAttr>(kNameAttr);
    names.push_back(name ? name.strref() : "");
  }
  return names;
}

SmallVector<StateNames> stateNames(func::FuncOp main,
                                   ArrayRef<std::string> inputs,
                                   ArrayRef<std::string> outputs,
                                   bool automatic) {
  SmallVector<StateNames> states;
  for (auto [input, output] : llvm::zip(inputs, outputs))
    states.push_back({input, output});
  if (!automatic)
    return states;

  llvm::StringSet<> unpaired(llvm::from_range,
                             tensorNames(main.getAllResultAttrs()));
  for (StringRef output : outputs)
    unpaired.erase(output);
  for (StringRef input : tensorNames(main.getAllArgAttrs())) {
    if (!isNamedAsState(input) || llvm::is_contained(inputs, input))
      continue;
    for (const std::string &output : likelyOutputs(input))
      if (unpaired.erase(output)) {
        states.push_back({input.str(), output});
        break;
      }
  }
  return states;
}

} // namespace onnxc::nn
