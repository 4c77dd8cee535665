//===- Lists.cpp - Splits the lists that flags take -----------------------===//

#include "tools/onnxc/flags/Lists.h"

#include "llvm/ADT/StringExtras.h"

using llvm::StringRef;

namespace onnxc {

Items splitNames(StringRef text) {
  Items names;
  text.split(names, ',');
  for (size_t i = 1; i < names.size(); ++i) {
    names[i - 1] = names[i - 1].rtrim();
    names[i] = names[i].ltrim();
  }
  return names;
}

Items splitSettings(StringRef text) {
  Items settings;
  for (StringRef piece : splitNames(text)) {
    if (settings.empty() ||
        (settings.back().contains('=') && piece.contains('=')))
      settings.push_back(piece);
    else
      settings.back() = StringRef(settings.back().begin(),
                                  piece.end() - settings.back().begin());
  }
  return settings;
}

/// The length of the separator that `rest` starts with, after `extent`; or 0.
/// The x of `max_len` or `index` cannot be one, as no extent follows it.
static size_t separatorAt(StringRef extent, StringRef rest) {
  constexpr StringRef times = "\u00d7";
  if (rest.starts_with(times))
    return times.size();
  if (extent.find_first_not_of("-0123456789? ") == StringRef::npos)
    return rest.starts_with("x") || (rest.starts_with("X") && !extent.empty());
  return rest.consume_front("x") && !rest.empty() && !rest.starts_with("_") &&
         !rest.starts_with("x");
}

Items splitExtents(StringRef text) {
  text = text.trim();
  bool isBracketed = (text.starts_with("[") && text.consume_back("]")) ||
                     (text.starts_with("(") && text.consume_back(")"));
  text = text.drop_front(isBracketed).trim();
  if (isBracketed || text.empty() || text.contains(',')) {
    text.consume_back(",");
    return text.empty() ? Items() : splitNames(text.rtrim());
  }
  Items extents;
  for (size_t at = 0; at < text.size();) {
    size_t length = separatorAt(text.take_front(at), text.substr(at));
    if (!length) {
      ++at;
      continue;
    }
    extents.push_back(text.take_front(at).rtrim());
    text = text.substr(at + length).ltrim();
    at = 0;
  }
  extents.push_back(text);
  return extents;
}

} // namespace onnxc
