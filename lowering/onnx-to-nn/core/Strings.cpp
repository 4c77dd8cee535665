//===- Strings.cpp - Strings as handles into a pool of bytes --------------===//

#include "lowering/onnx-to-nn/core/Strings.h"

#include "lowering/onnx-to-nn/core/HashTable.h"

#include <map>

namespace onnxc::lowering {

constexpr int64_t kLengthMask = 0xffffffff;

Type storedElement(Type declared) {
  return llvm::isa<StringType>(declared) ? handleType(declared.getContext())
                                         : declared;
}

Type declaredElement(Type stored) {
  return stored.isSignedInteger() ? StringType::get(stored.getContext())
                                  : stored;
}

Tensor requireStrings(Tensor x) {
  if (!isString(x))
    fail(Problem::TypeMismatch, "the input must hold strings");
  return x;
}

Tensor lengthsOf(Tensor strings) {
  return bitcast(strings, strings.builder().getI64Type()) & kLengthMask;
}

//===----------------------------------------------------------------------===//
// The pool
//===----------------------------------------------------------------------===//

static Type byteType(Builder &builder) {
  return builder.getIntegerType(8, false);
}

Tensor StringPool::bytes(Builder &builder) const {
  return all ? all : builder.ints({}, {0}, byteType(builder));
}

Tensor StringPool::add(Tensor added, Tensor starts, Tensor lengths) {
  Builder &b = added.builder();
  Tensor before = bytes(b);
  all = concat({before, added}, 0);
  b.requireLessEqual(all.dim(0), kUnbounded, "the bytes of all strings");
  return bitcast(((starts + before.dim(0)) << 32) | lengths,
                 handleType(b.getContext()));
}

static Tensor intoPool(StringPool &pool, Builder &b,
                       ArrayRef<StringRef> values) {
  Ints bytes, starts, lengths;
  for (StringRef value : values) {
    starts.push_back(std::ssize(bytes));
    lengths.push_back(std::ssize(value));
    llvm::append_range(bytes, value.bytes());
  }
  return pool.add(b.ints(bytes, std::ssize(bytes), byteType(b)),
                  intList(b, starts), intList(b, lengths));
}

Tensor constantStrings(Node &node, ArrayRef<StringRef> values, IntsRef shape) {
  return reshape(intoPool(node.state.strings, node.builder, values),
                 toShape(shape));
}

Tensor constantOf(Node &node, mlir::ElementsAttr value) {
  auto strings = llvm::dyn_cast<mlir::DenseStringElementsAttr>(value);
  if (!strings)
    return node.builder.constant(value);
  return constantStrings(node, llvm::to_vector(strings.getValues<StringRef>()),
                         value.getShapedType().getShape());
}

Tensor makeStrings(StringPool &pool, ShapeRef shape, TensorsRef inputs,
                   function_ref<void(RoutineScope &, const Writer &)> write) {
  Builder &b = inputs.front().builder();
  Extent count = product(shape);
  Tensor lengths = routine(b, inputs, {tensorType({count}, b.getI64Type())},
                           count, [&](RoutineScope &s) {
                             Writer counter(s.code, {});
                             write(s, counter);
                             s.outputs[0].store(s.item, counter.length.get());
                           })[0];
  Tensor starts = cumulativeSum(lengths, 0) - lengths;
  Tensors placed(inputs);
  placed.push_back(starts);
  Tensor bytes = routine(
      b, placed, {tensorType({bindScalar(sum(lengths, {0}))}, byteType(b))},
      count, [&](RoutineScope &s) {
        write(s, {s.code, s.outputs[0].advance(s.inputs.back().load(s.item))});
      })[0];
  return reshape(pool.add(bytes, starts, lengths), shape);
}

Tensor readStrings(Node &node, Tensor x, Type result, TensorsRef tables,
                   function_ref<Val(RoutineScope &, const Text &)> read) {
  Tensor pool = node.state.strings.bytes(node.builder);
  Tensors inputs(tables);
  inputs.append({requireStrings(x), pool});
  return routine(node.builder, inputs, {tensorType(x.shape(), result)},
                 x.count(), [&](RoutineScope &s) {
                   Val handle = s.inputs[tables.size()].load(s.item);
                   s.outputs[0].store(
                       s.item, read(s, textOf(s.inputs.back(), pool, handle)));
                 })[0];
}

/// A string's hash is its bytes, read as digits in this base. Wrapping around
/// lets strings share one.
constexpr uint64_t kHashBase = 0x100000001b3;

static int64_t hashOf(StringRef text) {
  uint64_t hash = 0;
  for (uint8_t byte : text.bytes())
    hash = hash * kHashBase + byte;
  return int64_t(hash);
}

static Val hashOf(const Text &text) {
  Code &code = text.length.code();
  Variable hash(code.get(0, code.getI64Type()));
  code.loopFrom(0, text.length, kUnbounded, [&](const Extent &i) {
    hash.set(hash.get() * kHashBase +
             text.bytes.load(i).to(code.getI64Type(), /*isUnsigned=*/true));
  });
  return hash.get();
}

Tensor findStrings(Node &node, Tensor x, ArrayRef<StringRef> keys) {
  Builder &b = node.builder;
  std::map<StringRef, int64_t> last = {{"", -1}};
  for (auto [position, key] : llvm::enumerate(keys))
    last[key] = int64_t(position);
  auto distinct = llvm::to_vector(llvm::make_first_range(last));
  SmallVector<HashTable::Entry> entries;
  for (auto [index, key] : llvm::enumerate(distinct))
    entries.push_back({hashOf(key), int64_t(index)});
  HashTable table(b, entries);
  StringPool own;
  Tensor handles = intoPool(own, b, distinct), bytes = own.bytes(b);
  // A string that is not found has the index -1.
  Ints positions = {-1};
  llvm::append_range(positions, llvm::make_second_range(last));
  return readStrings(
      node, x, b.getI64Type(),
      {table.starts, table.entries, bytes, handles, intList(b, positions)},
      [&](RoutineScope &s, const Text &text) {
        Val index =
            table.find(s.inputs[0], s.inputs[1], hashOf(text), [&](Val i) {
              return equal(
                  compare(textOf(s.inputs[2], bytes, s.inputs[3].load(i)),
                          text),
                  0);
            });
        return s.inputs[4].load(index + 1);
      });
}

Tensor equalStrings(Node &node, Tensor a, Tensor b) {
  Shape shape = broadcastShapes(node.builder, a.shape(), b.shape());
  Tensor pool = node.state.strings.bytes(node.builder);
  return readStrings(node, broadcastTo(a, shape), node.builder.getI1Type(),
                     broadcastTo(requireStrings(b), shape),
                     [&](RoutineScope &s, const Text &text) {
                       Text other = textOf(s.inputs.back(), pool,
                                           s.inputs[0].load(s.item));
                       return equal(compare(text, other), 0);
                     });
}

//===----------------------------------------------------------------------===//
// Within a routine
//===----------------------------------------------------------------------===//

Text textOf(Buffer memory, Tensor pool, Val handle) {
  // Even a handle that an ill-typed model made up stays within the pool.
  Val start = minimum((handle >> 32) & kLengthMask, pool.dim(0));
  return {memory.advance(start),
          minimum(handle & kLengthMask, pool.dim(0) - start)};
}

Val Text::at(const Arg &position) const {
  Val index = length.code().get(position, length.type()),
      exists = index < length;
  return select(exists, bytes.load(index, 1, exists).to(length.type(), true),
                -1);
}

Val Text::decode(const Variable &position) const {
  Val lead = at(position.get());
  Val more = (lead >= 0xc0).to(lead.type()) + (lead >= 0xe0) + (lead >= 0xf0);
  Variable value(lead & (0x3f >> more)),
      isWhole((lead >= 0xc2) & (lead < 0xf5));
  lead.code().loopFrom(0, more, 3, [&](const Extent &i) {
    Val next = at(position.get() + i + 1);
    value.set((value.get() << 6) | (next & 0x3f));
    isWhole.set(isWhole.get() & equal(next & 0xc0, 0x80));
  });
  increment(position, select(isWhole.get(), more + 1, 1));
  return select(isWhole.get(), value.get(),
                select(lead < 0x80, lead, lead + kStrayByte));
}

void Text::forEachCodePoint(function_ref<void(Val)> visit) const {
  Variable position(length.code().get(0, length.type()));
  length.code().loopWhile([&] { return position.get() < length; },
                          [&] { visit(decode(position)); });
}

Val compare(const Text &a, const Text &b) {
  Code &code = a.length.code();
  Variable i(code.get(0, a.length.type()));
  code.loopWhile(
      [&] {
        return (i.get() < a.length) & equal(a.at(i.get()), b.at(i.get()));
      },
      [&] { increment(i); });
  return (a.at(i.get()) - b.at(i.get())).to(code.getI32Type());
}

Writer::Writer(Code &code, Buffer target)
    : length(code.get(0, code.getI64Type())), target(target) {}

void Writer::put(const Arg &byte) const {
  if (target.base)
    target.store(length.get(), byte);
  increment(length);
}

void Writer::put(const Text &text) const {
  if (!target.base)
    return increment(length, text.length);
  text.length.code().loopFrom(0, text.length, kUnbounded, [&](const Extent &i) {
    put(text.bytes.load(i));
  });
}

void Writer::encode(Val codePoint) const {
  Code &code = codePoint.code();
  code.when((codePoint < 0x80) | (codePoint >= Text::kStrayByte),
            [&] { put(codePoint); },
            [&] {
              Val more = (codePoint >= 0x800).to(codePoint.type()) +
                         (codePoint >= 0x10000) + 1;
              put((0xff80 >> more) | (codePoint >> more * 6));
              code.loopFrom(0, more, 3, [&](const Extent &i) {
                put(((codePoint >> (more - 1 - i) * 6) & 0x3f) | 0x80);
              });
            });
}

} // namespace onnxc::lowering
