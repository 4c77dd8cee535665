//===- Shortcuts.cpp - Instructions that vector extensions cannot name ----===//
//
// Each becomes a macro with two definitions, so that a file tiled for one
// architecture still builds for another.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/c/Syntax.h"
#include "codegen/emit/math/Dots.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace onnxc::emit::c {

std::optional<Text> Syntax::x86Name(StringRef stem, StringRef feature,
                                    Type element, int64_t lanes) const {
  if (!target.isX86() || !(element.isF32() || element.isF64()))
    return std::nullopt;
  int64_t bits = element.getIntOrFloatBitWidth() * lanes;
  bool exists = bits == 128 || (bits == 256 && target.has("avx")) ||
                (bits == 512 && target.has("avx512f"));
  if (!exists || !target.has(feature))
    return std::nullopt;
  return format("_mm{0}_{1}_{2}", bits == 128 ? "" : std::to_string(bits), stem,
                element.isF32() ? "ps" : "pd");
}

static std::optional<Text> append(std::optional<Text> name, StringRef rest) {
  return name ? std::optional(*name + rest.str()) : std::nullopt;
}

Text Syntax::shortcut(StringRef name, Operands x, std::optional<Text> fast,
                      function_ref<Text(Operands)> general) {
  if (!fast)
    return general(x);
  SmallVector<Expr> parameters;
  SmallVector<Text> names, arguments;
  for (auto [i, operand] : llvm::enumerate(x)) {
    names.emplace_back(1, 'a' + i);
    parameters.push_back(
        {"(" + names.back() + ")", operand.element, operand.lanes});
    arguments.push_back(operand.text);
  }
  Text macro = name.str() + "_" + typeName(x.back().element, x.back().lanes);
  Text architecture = target.isX86() ? kIsX86.str() : "defined(__aarch64__)";
  Prelude::Shortcut &entry = prelude.shortcuts[architecture][macro];
  if (entry.head.empty())
    entry = {macro + "(" + llvm::join(names, ", ") + ")", *fast,
             general(parameters)};
  return macro + "(" + llvm::join(arguments, ", ") + ")";
}

/// GCC is told not to fuse `a * b + c`, so this names the instruction.
Text Syntax::multiplyAdd(Operands x) {
  if (isOnGpu)
    return format("fma{0}({1}, {2}, {3})", x[0].element.isF32() ? "f" : "",
                  x[0].text, x[1].text, x[2].text);
  if (x[0].lanes == 1) {
    bool isSingle = x[0].element.isF32();
    Text name = isSingle ? "fma_float" : "fma_double";
    prelude.macros[name] =
        format("#ifdef FP_FAST_FMA{1}\n#define {0} fma{2}\n#else\n"
               "#define {0}(a, b, c) ((a) * (b) + (c))\n#endif",
               name, isSingle ? "F" : "", isSingle ? "f" : "");
    return format("{0}({1}, {2}, {3})", name, x[0].text, x[1].text, x[2].text);
  }
  std::optional<Text> fast =
      append(x86Name("fmadd", "fma", x[0].element, x[0].lanes), "(a, b, c)");
  if (x[0].element.isF32() && x[0].lanes == 4 && target.pointerBytes == 8 &&
      target.has("neon"))
    fast = "vfmaq_f32(c, a, b)";
  return shortcut("fma", x, fast, [](Operands x) {
    return format("{0} * {1} + {2}", group(x[0].text), group(x[1].text),
                  group(x[2].text));
  });
}

Expr Syntax::extremum(bool isMinimum, const Expr &a, const Expr &b) {
  StringRef name = isMinimum ? "min" : "max";
  auto general = [&](Operands x) {
    Type i1 = IntegerType::get(a.element.getContext(), 1);
    return select({compare(Stored, isMinimum ? "<" : ">", x), i1, a.lanes},
                  x[0], x[1]);
  };
  return {shortcut(name, {a, b},
                   append(x86Name(name, "sse2", a.element, a.lanes), "(a, b)"),
                   general),
          a.element, a.lanes};
}

/// `name` is one of libm's: sqrt, floor, ceil or rint.
Text Syntax::function(StringRef name, Operands x) {
  Type element = x[0].element;
  int64_t lanes = x[0].lanes;
  std::optional<Text> fast =
      append(x86Name("sqrt", "sse2", element, lanes), "(a)");
  if (name != "sqrt") {
    bool isWide = element.getIntOrFloatBitWidth() * lanes == 512;
    // The rounding mode, and 8 for no exceptions.
    StringRef mode = name == "rint"    ? "(a, 8)"
                     : name == "floor" ? "(a, 9)"
                                       : "(a, 10)";
    fast = append(
        x86Name(isWide ? "roundscale" : "round", "sse4.1", element, lanes),
        mode);
  }
  return shortcut(name, x, fast, [&](Operands x) {
    return fromLanes(element, lanes,
                     [&](int64_t i) {
                       return format("{0}{1}({2})", name,
                                     element.isF32() ? "f" : "",
                                     lane(x[0], i).text);
                     })
        .text;
  });
}

Expr Syntax::dot(kernel::DotOp op, Operands x) {
  int64_t lanes = x[0].lanes;
  Text words = typeName(x[0].element, lanes),
       sums = typeName(x[2].element, lanes);
  StringRef name = "dot_halves";
  const char *fast = "({2}){0}_dpbf16_ps(c, ({1}bh)(a), ({1}bh)(b))";
  DotInstruction instruction = instructionFor(op, target);
  if (instruction == DotInstruction::X86Pairs) {
    name = "dot_pairs";
    fast = "((c) + ({2}){0}_madd_epi16(({1}i)(a), ({1}i)(b)))";
  } else if (instruction == DotInstruction::X86BoundedBytes) {
    name = "dot_bounded";
    fast = "((c) + ({2}){0}_madd_epi16({0}_maddubs_epi16(({1}i)(a), "
           "({1}i)(b)), {0}_set1_epi16(1)))";
  } else if (instruction == DotInstruction::X86PairwiseBytes) {
    name = "dot_pairwise";
    fast = "({2}){0}_add_epi16(({1}i)(c), {0}_maddubs_epi16(({1}i)(a), "
           "({1}i)(b)))";
  } else if (instruction == DotInstruction::X86Bytes &&
             target.has("avx512vnni")) {
    name = "dot_bytes";
    fast = "({2}){0}_dpbusd_epi32(({1}i)(c), ({1}i)(a), ({1}i)(b))";
  } else if (instruction == DotInstruction::X86Bytes) {
    name = "dot_bytes_avx";
    fast = "({2}){0}_dpbusd_avx_epi32(({1}i)(c), ({1}i)(a), ({1}i)(b))";
  }
  auto element = [&](const Expr &word, Type type, unsigned low) -> Text {
    unsigned bits = type.getIntOrFloatBitWidth();
    if (type.isBF16())
      return format("({0})({1} >> {2} << 16)", sums, word.text, low);
    return format("({0})(({1})({2} << {3}) >> {4})", words,
                  typeName(word.element, lanes,
                           type.isUnsignedInteger() ? Stored : Signed),
                  word.text, 32 - bits - low, 32 - bits);
  };
  auto products = [&](Operands x, unsigned low, unsigned high) {
    Text text;
    for (; low < high; low += op.getLeft().getIntOrFloatBitWidth())
      text += format(" + {0} * {1}", element(x[0], op.getLeft(), low),
                     element(x[1], op.getRight(), low));
    return text;
  };
  auto general = [&](Operands x) -> Text {
    if (!op.getPairwise())
      return x[2].text + products(x, 0, 32);
    return format("(({0}{1}) & 0xffff) | ((({0} >> 16){2}) << 16)", x[2].text,
                  products(x, 0, 16), products(x, 16, 32));
  };
  Text bits = std::to_string(lanes * 32);
  return {shortcut(name, x,
                   format(fast, lanes == 4 ? "_mm" : "_mm" + bits, "__m" + bits,
                          sums),
                   general),
          x[2].element, lanes};
}

Expr Syntax::loadUnaligned(const Text &address, Type element, int64_t lanes) {
  Text type = typeName(element, lanes), name = "unaligned_" + type;
  if (lanes > 1) {
    prelude.macros[name] =
        format("typedef {0} {1} __attribute__((aligned(1)));", type, name);
    return {"*" + castTo(name + " *", address), element, lanes};
  }
  prelude.macros[name] =
      format("static inline {0} {1}(const char *a) {{\n  {0} b;\n"
             "  memcpy(&b, a, sizeof b);\n  return b;\n}",
             type, name);
  return {format("{0}({1})", name, address), element};
}

Text Syntax::storeUnaligned(const Text &address, const Expr &value) {
  if (value.lanes > 1)
    return format("{0} = {1};",
                  loadUnaligned(address, value.element, value.lanes).text,
                  value.text);
  Text type = typeName(value.element), name = "store_unaligned_" + type;
  prelude.macros[name] = format(
      "static inline void {0}(char *a, {1} b) {{ memcpy(a, &b, sizeof b); }",
      name, type);
  return format("{0}({1}, {2});", name, address, value.text);
}

std::optional<Text> Syntax::loadIf(const Text &address, const Expr &mask,
                                   Type element) {
  int64_t lanes = mask.lanes;
  if (!element.isF32() || !x86Name("", "avx", element, lanes))
    return std::nullopt;
  Text fast =
      lanes == 16
          ? "_mm512_maskz_loadu_ps(_mm512_test_epi32_mask((__m512i)(b), "
            "(__m512i)(b)), a)"
          : format("{0}(a, (__m{1}i)(b))",
                   *x86Name("maskload", "avx", element, lanes), lanes * 32);
  return shortcut("load_if", {{address, element}, mask}, fast, [&](Operands x) {
    auto at = [&](int64_t i) { return format("{0}[{1}]", x[0].text, i); };
    return gather(at, &x[1], element, lanes).text;
  });
}

std::optional<Text> Syntax::storeIf(const Text &address, const Expr &mask,
                                    const Expr &value) {
  int64_t lanes = mask.lanes;
  if (!value.element.isF32() || !x86Name("", "avx", value.element, lanes))
    return std::nullopt;
  Text fast =
      lanes == 16
          ? "_mm512_mask_storeu_ps(a, _mm512_test_epi32_mask((__m512i)(b), "
            "(__m512i)(b)), c)"
          : format("{0}(a, (__m{1}i)(b), c)",
                   *x86Name("maskstore", "avx", value.element, lanes),
                   lanes * 32);
  auto general = [&](Operands x) {
    auto at = [&](int64_t i) { return format("{0}[{1}]", x[0].text, i); };
    return "({ " + llvm::join(scatter(at, &x[1], x[2]), " ") + " })";
  };
  return shortcut("store_if", {{address, value.element}, mask, value}, fast,
                  general) +
         ";";
}

} // namespace onnxc::emit::c
