//===- Regex.cpp - Compiles a regular expression to a DFA -----------------===//
//
// Thompson's construction, straight from the text, and then the subset
// construction. That can take exponential room, so the sizes are limited.
//
//===----------------------------------------------------------------------===//

#include "lowering/onnx-to-nn/ops/text/Regex.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Unicode.h"

#include <map>
#include <set>

namespace onnxc::lowering {
namespace {

constexpr int64_t kLastCodePoint = 0x10ffff;
constexpr size_t kMostNodes = 20000, kMostWork = 2000000, kMostDepth = 100;

/// Inclusive ranges of code points.
using CharSet = std::vector<std::pair<int64_t, int64_t>>;

CharSet complement(CharSet set) {
  llvm::sort(set);
  CharSet rest;
  int64_t next = 0;
  for (auto [first, last] : set) {
    if (first > next)
      rest.emplace_back(next, first - 1);
    next = std::max(next, last + 1);
  }
  if (next <= kLastCodePoint)
    rest.emplace_back(next, kLastCodePoint);
  return rest;
}

bool contains(const CharSet &set, int64_t point) {
  return llvm::any_of(set, [&](auto range) {
    return range.first <= point && point <= range.second;
  });
}

CharSet withOtherCases(const CharSet &set) {
  static const CharSet folds = [] {
    CharSet pairs;
    for (int point = 0; point < 0x20000; ++point)
      if (int folded = llvm::sys::unicode::foldCharSimple(point);
          folded != point)
        pairs.emplace_back(point, folded);
    return pairs;
  }();
  CharSet all = set;
  for (auto [point, folded] : folds)
    if (contains(set, point) || contains(set, folded))
      all.insert(all.end(), {{point, point}, {folded, folded}});
  return all;
}

/// A class by its POSIX name, or by the letter of its escape; empty if unknown.
CharSet namedClass(StringRef name) {
  StringRef ends =
      llvm::StringSwitch<StringRef>(name)
          .Cases({"d", "digit"}, "09")
          .Cases({"w", "word"}, "09AZaz__")
          .Case("s", "\t\n\f\r  ")
          .Case("space", "\t\r  ")
          .Case("alnum", "09AZaz")
          .Case("alpha", "AZaz")
          .Case("ascii", llvm::StringLiteral::withInnerNUL("\0\x7f"))
          .Case("blank", "\t\t  ")
          .Case("cntrl", llvm::StringLiteral::withInnerNUL("\0\x1f\x7f\x7f"))
          .Case("graph", "!~")
          .Case("lower", "az")
          .Case("print", " ~")
          .Case("punct", "!/:@[`{~")
          .Case("upper", "AZ")
          .Case("xdigit", "09AFaf")
          .Default("");
  CharSet set;
  for (size_t i = 0; i < ends.size(); i += 2)
    set.emplace_back(ends[i], ends[i + 1]);
  return set;
}

struct NfaNode {
  enum Kind { Free, Char, Beginning, End, Boundary, NoBoundary };
  Kind kind = Free;
  CharSet set;
  std::vector<size_t> next;
};

/// Each parsing function adds nodes after `from`, and returns the last of them.
class Parser {
public:
  explicit Parser(StringRef pattern) : rest(pattern) {
    final = alternatives(add(), 0);
    if (!rest.empty())
      reject("has an unmatched )");
  }

  std::vector<NfaNode> nodes;
  size_t final;

private:
  [[noreturn]] static void reject(const Twine &why,
                                  Problem problem = Problem::BadAttribute) {
    fail(problem, "the pattern " + why);
  }

  size_t add(NfaNode node = {}) {
    if (nodes.size() == kMostNodes)
      reject("is too large", Problem::TooLarge);
    nodes.push_back(std::move(node));
    return nodes.size() - 1;
  }
  size_t link(size_t from, size_t to) {
    nodes[from].next.push_back(to);
    return to;
  }

  size_t alternatives(size_t from, size_t depth) {
    if (depth > kMostDepth)
      reject("nests too deeply", Problem::TooDeep);
    size_t end = add();
    do {
      size_t last = from;
      while (!rest.empty() && rest[0] != '|' && rest[0] != ')')
        last = repetition(last, depth);
      link(last, end);
    } while (rest.consume_front("|"));
    return end;
  }

  /// The least and most repeats that come next; -1 for no limit.
  std::optional<std::pair<int, int>> quantifier() {
    if (!rest.empty() && StringRef("*+?").contains(rest[0])) {
      char sign = rest[0];
      rest = rest.drop_front();
      return std::pair(int(sign == '+'), sign == '?' ? 1 : -1);
    }
    StringRef text = rest;
    uint16_t least = 0, most = 0;
    if (!text.consume_front("{") || text.consumeInteger(10, least))
      return std::nullopt;
    most = least;
    bool isOpen = text.consume_front(",") && text.consumeInteger(10, most);
    if (!text.consume_front("}"))
      return std::nullopt;
    if (most < least || most > 1000)
      reject("has a bad repeat count");
    rest = text;
    return std::pair<int, int>(least, isOpen ? -1 : most);
  }

  size_t repetition(size_t from, size_t depth) {
    size_t first = add(), last = atom(first, depth),
           size = nodes.size() - first;
    auto counts = quantifier();
    if (!counts)
      return link(from, first), last;
    rest.consume_front("?"); // Laziness changes no text from matching to not.
    auto [least, most] = *counts;
    size_t end = add();
    for (int i = 0; i < (most < 0 ? least + 1 : most); ++i) {
      size_t shift = nodes.size() - first;
      for (size_t node = first; node < first + size; ++node)
        for (size_t &next : nodes[add(nodes[node])].next)
          next += shift;
      if (i >= least)
        link(from, end);
      link(from, first + shift);
      from = last + shift;
      if (most < 0 && i == least)
        link(from, first + shift);
    }
    return link(from, end);
  }

  size_t atom(size_t from, size_t depth) {
    if (rest.consume_front("("))
      return group(from, depth);
    NfaNode node{NfaNode::Char, {}, {}};
    if (rest.consume_front("^") || rest.consume_front("\\A"))
      node.kind = NfaNode::Beginning;
    else if (rest.consume_front("$") || rest.consume_front("\\z"))
      node.kind = NfaNode::End;
    else if (rest.consume_front("\\b"))
      node.kind = NfaNode::Boundary;
    else if (rest.consume_front("\\B"))
      node.kind = NfaNode::NoBoundary;
    else if (rest.consume_front("."))
      node.set =
          complement(dotTakesNewline ? CharSet() : CharSet{{'\n', '\n'}});
    else if (rest.consume_front("["))
      node.set = bracket();
    else if (quantifier())
      reject("repeats nothing");
    else
      node.set = cased(element());
    size_t test = link(from, add(node));
    return link(test, add());
  }

  size_t group(size_t from, size_t depth) {
    auto outer = std::pair(ignoresCase, dotTakesNewline);
    if (rest.consume_front("?P<") || rest.consume_front("?<")) {
      rest =
          rest.drop_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
      if (!rest.consume_front(">"))
        reject("has a bad group name");
    } else if (rest.consume_front("?")) {
      for (bool on = true; !rest.consume_front(":");) {
        if (rest.consume_front(")"))
          return from;
        if (rest.consume_front("i"))
          ignoresCase = on;
        else if (rest.consume_front("s"))
          dotTakesNewline = on;
        else if (rest.consume_front("-"))
          on = false;
        else if (!rest.consume_front("U"))
          reject("has a flag other than i, s and U",
                 Problem::UnsupportedFeature);
      }
    }
    size_t last = alternatives(from, depth + 1);
    if (!rest.consume_front(")"))
      reject("lacks a )");
    std::tie(ignoresCase, dotTakesNewline) = outer;
    return last;
  }

  CharSet cased(const CharSet &set) const {
    return ignoresCase ? withOtherCases(set) : set;
  }

  CharSet bracket() {
    bool negated = rest.consume_front("^");
    CharSet set;
    do {
      CharSet part = rest.starts_with("[:") && rest.contains(":]")
                         ? posixClass()
                         : element();
      bool isSingle = part.size() == 1 && part[0].first == part[0].second;
      if (isSingle && !rest.starts_with("-]") && rest.consume_front("-")) {
        part[0].second = element().front().first;
        if (part[0].second < part[0].first)
          reject("has a range that runs backwards");
      }
      llvm::append_range(set, part);
    } while (!rest.consume_front("]"));
    return negated ? complement(cased(set)) : cased(set);
  }

  CharSet posixClass() {
    StringRef name;
    std::tie(name, rest) = rest.drop_front(2).split(":]");
    bool negated = name.consume_front("^");
    CharSet set = namedClass(name);
    if (set.empty())
      reject("names the unknown class '" + name + "'");
    return negated ? complement(set) : set;
  }

  /// One character, or an escaped class.
  CharSet element() {
    bool escaped = rest.consume_front("\\");
    int64_t point = codePoint();
    if (!escaped || point > 127 || !llvm::isAlnum(char(point)))
      return {{point, point}};
    char letter = char(point);
    if (CharSet set = namedClass(std::string(1, llvm::toLower(letter)));
        !set.empty())
      return llvm::isUpper(letter) ? complement(set) : set;
    if (size_t at = StringRef("afnrtv").find(letter); at != StringRef::npos)
      point = "\a\f\n\r\t\v"[at];
    else if (letter == 'x')
      point = hexadecimal();
    else
      reject("uses \\" + Twine(letter), Problem::UnsupportedFeature);
    return {{point, point}};
  }

  int64_t hexadecimal() {
    StringRef digits = rest.take_front(2);
    if (rest.consume_front("{"))
      std::tie(digits, rest) = rest.split('}');
    else
      rest = rest.drop_front(digits.size());
    uint32_t point = 0;
    if (digits.getAsInteger(16, point) || point > kLastCodePoint)
      reject("has a bad \\x escape");
    return point;
  }

  int64_t codePoint() {
    const llvm::UTF8 *next = rest.bytes_begin();
    llvm::UTF32 point = 0;
    if (rest.empty() ||
        llvm::convertUTF8Sequence(&next, rest.bytes_end(), &point,
                                  llvm::strictConversion) != llvm::conversionOK)
      reject("ends too soon or is not UTF-8");
    rest = rest.drop_front(next - rest.bytes_begin());
    return point;
  }

  StringRef rest;
  bool ignoresCase = false, dotTakesNewline = false;
};

class Determinizer {
public:
  explicit Determinizer(const Parser &nfa) : nfa(nfa) {
    std::set<int64_t> starts = {0, kLastCodePoint + 1};
    auto cut = [&](const CharSet &set) {
      for (auto [first, last] : set)
        starts.insert({first, last + 1});
    };
    cut(wordCharacters);
    for (const NfaNode &node : nfa.nodes)
      cut(node.set);
    result.boundaries.assign(std::next(starts.begin()), starts.end());
    starts.insert(kEnd);

    numberOf({{}, Automaton::Dead});
    for (auto before :
         {Automaton::AtBeginning, Automaton::AfterWord, Automaton::AfterOther})
      numberOf({{0}, before});
    for (size_t state = 0; state < states.size(); ++state)
      for (int64_t point : starts)
        result.transitions.push_back(transition(*states[state], point));
  }

  Automaton result;

private:
  using Nodes = std::set<size_t>;
  /// The nodes that the last character led to, and its kind.
  using State = std::pair<Nodes, Automaton::State>;
  static constexpr int64_t kEnd = INT64_MAX;

  /// What can be reached before reading `point`.
  Nodes closure(const State &state, int64_t point) const {
    bool isBoundary = (state.second == Automaton::AfterWord) !=
                      contains(wordCharacters, point);
    auto passes = [&](NfaNode::Kind kind) {
      return kind == NfaNode::Free ||
             kind == (isBoundary ? NfaNode::Boundary : NfaNode::NoBoundary) ||
             (kind == NfaNode::Beginning &&
              state.second == Automaton::AtBeginning) ||
             (kind == NfaNode::End && point == kEnd);
    };
    Nodes nodes = state.first;
    std::vector<size_t> pending(nodes.begin(), nodes.end());
    while (!pending.empty()) {
      const NfaNode &node = nfa.nodes[pending.back()];
      pending.pop_back();
      if (passes(node.kind))
        for (size_t next : node.next)
          if (nodes.insert(next).second)
            pending.push_back(next);
    }
    return nodes;
  }

  int64_t transition(const State &state, int64_t point) {
    Nodes reached = closure(state, point), next;
    work += reached.size() + 1;
    if (work > kMostWork)
      fail(Problem::TooLarge, "the pattern needs too large an automaton");
    for (size_t node : reached)
      if (contains(nfa.nodes[node].set, point))
        next.insert(nfa.nodes[node].next.front());
    auto kind = next.empty()                      ? Automaton::Dead
                : contains(wordCharacters, point) ? Automaton::AfterWord
                                                  : Automaton::AfterOther;
    return 2 * numberOf({next, kind}) + reached.contains(nfa.final);
  }

  int64_t numberOf(const State &state) {
    auto [entry, isNew] = numbers.try_emplace(state, states.size());
    if (isNew)
      states.push_back(&entry->first);
    return entry->second;
  }

  const Parser &nfa;
  const CharSet wordCharacters = namedClass("w");
  std::map<State, int64_t> numbers;
  std::vector<const State *> states;
  size_t work = 0;
};

} // namespace

Automaton compileRegex(StringRef pattern) {
  return Determinizer(Parser(pattern)).result;
}

} // namespace onnxc::lowering
