//===- Names.cpp - Users' names as C identifiers and text -----------------===//

#include "codegen/emit/interface/Names.h"

#include "codegen/emit/Emit.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"

using namespace llvm;

namespace onnxc::emit {
namespace {

constexpr StringLiteral kReserved =
    // The keywords of C and C++.
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch "
    "char class co_await co_return co_yield compl concept const const_cast "
    "consteval constexpr constinit continue decltype default delete do double "
    "dynamic_cast else enum explicit export extern false float for friend goto "
    "if inline int long mutable namespace new noexcept not not_eq nullptr "
    "operator or or_eq private protected public register reinterpret_cast "
    "requires restrict return short signed sizeof static static_assert "
    "static_cast struct switch template this thread_local throw true try "
    "typedef typeid typename typeof typeof_unqual union unsigned using virtual "
    "void volatile while xor xor_eq "
    // Macros of compilers and of the standard headers.
    "BUFSIZ EOF I INFINITY NAN NULL complex errno i386 imaginary linux "
    "math_errhandling noreturn stderr stdin stdout unix";

bool isReserved(StringRef name) {
  bool looksLikeLimit = name.upper() == name &&
                        (name.ends_with("_MAX") || name.ends_with("_MIN"));
  return looksLikeLimit || name.ends_with("_t") ||
         name.starts_with_insensitive("onnxc_") ||
         is_contained(split(kReserved, ' '), name);
}

} // namespace

std::string words(StringRef text, StringRef fallback) {
  SmallVector<StringRef> found;
  while (!(text = text.drop_until(isAlnum)).empty()) {
    found.push_back(text.take_while(isAlnum));
    text = text.drop_front(found.back().size());
  }
  return found.empty() ? fallback.str() : join(found, "_");
}

std::string identifier(StringRef words) {
  if (isDigit(words.front()))
    return "_" + words.str();
  return words.str() + (isReserved(words) ? "_" : "");
}

std::string modelName(StringRef text) {
  bool isWord = all_of(text, [](char c) { return isAlnum(c) || c == '_'; });
  std::string name =
      isWord && !text.empty() ? text.str() : words(text, "model");
  // The ABI itself has an onnxc_model.
  if (isDigit(name.front()) || StringRef(name).equals_insensitive("onnxc"))
    return "model_" + name;
  return name;
}

std::string declaration(StringRef type, StringRef name) {
  return (type + (type.ends_with("*") ? "" : " ") + name).str();
}

std::string escaped(StringRef text) {
  std::string result;
  raw_string_ostream os(result);
  for (auto [i, c] : enumerate(text)) {
    char before = i ? text[i - 1] : '\0';
    bool marksComment =
        (before == '*' && c == '/') || (before == '/' && c == '*');
    bool startsTrigraph = before == '?' && c == '?';
    if (c == '"' || c == '\\' || startsTrigraph)
      os << '\\' << c;
    else if (isPrint(c) && !marksComment)
      os << c;
    else
      os << format("\\%03o", static_cast<unsigned char>(c));
  }
  return result;
}

std::string quoted(StringRef text) { return '"' + escaped(text) + '"'; }

std::string quotedInPieces(StringRef text, StringRef separator) {
  constexpr size_t kPieceBytes = 500;
  SmallVector<std::string> pieces = {quoted(text.take_front(kPieceBytes))};
  while (!(text = text.substr(kPieceBytes)).empty())
    pieces.push_back(quoted(text.take_front(kPieceBytes)));
  return join(pieces, separator);
}

std::string describeNodes(mlir::Location loc) {
  constexpr size_t kMost = 8;
  SmallVector<std::string> nodes;
  for (NodeName node : nodesOf(loc))
    nodes.push_back(escaped(node.opType) + " " + quoted(node.name));
  if (nodes.size() > kMost) {
    nodes.resize(kMost);
    nodes.emplace_back("...");
  }
  return join(nodes, ", ");
}

} // namespace onnxc::emit
