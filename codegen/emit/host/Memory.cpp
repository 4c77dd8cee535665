//===- Memory.cpp - The allocator, and blocks that grow -------------------===//

#include "codegen/emit/host/Lowering.h"
#include "codegen/target/Target.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

/// A block is two words: what the allocator gave, and the bytes that are usable
/// from its first aligned address.
constexpr int64_t kMemory = 0, kCapacity = 1, kBlockWords = 2;

Val invoke(HostCode &code, Val allocator, StringRef field, Val argument,
           TypeRange results) {
  Val state = code.field(allocator, "onnxc_allocator.state");
  auto op = host::InvokeOp::create(code, results, allocator.value(), field,
                                   ValueRange{state.value(), argument.value()});
  return results.empty() ? Val() : code.wrap(op.getResult(0));
}

} // namespace

Val allocate(HostCode &code, Val context, const Arg &bytes) {
  auto body = [&](ValsRef args) {
    Val allocator = code.field(args[0], "onnxc_context.allocator");
    Val bytes = kernel::maximum(args[1], 1); // malloc(0) may give null.
    auto custom = [&]() -> Vals {
      return {invoke(code, allocator, "onnxc_allocator.allocate", bytes,
                     code.pointerType)};
    };
    auto standard = [&]() -> Vals {
      if (Target::of(code.module).isBareMetal())
        return {code.null()};
      Signature malloc = {"void *", "malloc", {{"size_t", "bytes"}}};
      return {code.call(code.function(malloc, nullptr), {bytes})};
    };
    return code.choose(code.isNull(allocator), standard, custom)[0];
  };
  return code.call(
      code.helper({"void *", "allocate", {kContext, {"size_t", "bytes"}}},
                  body),
      {context, bytes});
}

void release(HostCode &code, Val context, Val memory) {
  auto body = [&](ValsRef args) {
    code.returnIf(code.isNull(args[1]));
    Val allocator = code.field(args[0], "onnxc_context.allocator");
    auto custom = [&] {
      invoke(code, allocator, "onnxc_allocator.release", args[1], {});
    };
    auto standard = [&] {
      Signature free = {"void", "free", {{"void *", "memory"}}};
      if (!Target::of(code.module).isBareMetal())
        code.call(code.function(free, nullptr), {args[1]});
    };
    code.when(~code.isNull(allocator), custom, standard);
    return Val();
  };
  code.call(
      code.helper({"void", "release", {kContext, {"void *", "memory"}}}, body),
      {context, memory});
}

Val createBlocks(HostCode &code, int64_t count) {
  if (!count)
    return code.null();
  kernel::Buffer blocks = code.stack(count * kBlockWords, code.pointerType);
  code.loop(count, [&](Extent block) {
    blocks.store(block * kBlockWords + kMemory, code.null());
    code.indices(blocks.base).store(block * kBlockWords + kCapacity, 0);
  });
  return blocks.base;
}

Val growBlock(HostCode &code, Val context, Val blocks, int64_t block, Val bytes,
              bool keep) {
  auto body = [&](ValsRef args) {
    Val context = args[0], block = args[1], bytes = args[2];
    Val keep = ~kernel::equal(args[3], 0);
    Val old = code.pointers(block).load(kMemory);
    Val capacity = code.indices(block).load(kCapacity);
    Val isLive = ~code.isNull(old);
    code.when(isLive,
              [&] { code.returnIf(bytes <= capacity, code.align(old)); });

    // Doubling makes a run of appends linear.
    Val wanted = kernel::select(keep, bytes * 2, bytes);
    Val memory = allocate(code, context, wanted + schedule::kAlignment);
    code.returnIf(code.isNull(memory), memory);
    code.when(keep & isLive, [&] {
      host::CopyOp::create(code, code.align(old).value(),
                           code.align(memory).value(), capacity.value());
    });
    release(code, context, old);
    code.pointers(block).store(kMemory, memory);
    code.indices(block).store(kCapacity, wanted);
    return code.align(memory);
  };
  Signature grow = {"void *",
                    "grow",
                    {kContext,
                     {"void *", "block"},
                     {"size_t", "bytes"},
                     {"int32_t", "keep"}}};
  Val words = code.pointers(blocks).advance(block * kBlockWords).base;
  return code.call(code.helper(grow, body), {context, words, bytes, keep});
}

void releaseBlocks(HostCode &code, Val context, Val blocks, int64_t count) {
  code.loop(count, [&](Extent block) {
    release(code, context,
            code.pointers(blocks).load(block * kBlockWords + kMemory));
  });
}

} // namespace onnxc::emit
