/* Runs the model `net` once, with no C library, and prints in hexadecimal a
 * line for each output and then a line of `struct report`.
 *
 * Under `qemu-system-arm -icount`, time passes with the instructions, so the
 * SysTick timer counts those. On RISC-V this is a Linux process. */
#include "net.h"
#include "tensors.h"

struct tensor {
  uint32_t bytes, alignment;
  const char *input;
};

struct report {
  uint32_t status, stray_bytes, stack_bytes, ticks, ticks_per_million;
};

static const struct tensor tensors[] = TENSORS;
enum {
  COUNT = sizeof tensors / sizeof *tensors,
  /* Bytes of this value lie around each buffer, and below the stack. */
  UNTOUCHED = 0xa5,
  GAP = 32,
  PAINTED_STACK = 8192
};
static volatile unsigned char
    memory[TENSOR_BYTES + NET_WORKSPACE_BYTES + 2 * GAP * (COUNT + 2)];

#ifdef __riscv
static void call_linux(int number, uintptr_t a, uintptr_t b, uintptr_t c) {
  register uintptr_t a0 __asm__("a0") = a, a1 __asm__("a1") = b,
                        a2 __asm__("a2") = c, a7 __asm__("a7") = number;
  __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
}
static void put(const char *text, uint32_t length) {
  call_linux(64, 1, (uintptr_t)text, length);
}
static void stop(void) { call_linux(93, 0, 0, 0); }
static void start(void) {}
static uint32_t ticks(void) { return 0; }
static void run_a_million_instructions(void) {}
#define READ_STACK_POINTER "mv %0, sp"
#else
static void ask_host(int request, uintptr_t argument) {
  register int r0 __asm__("r0") = request;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}
static void put(const char *text, uint32_t length) {
  (void)length;
  ask_host(0x04, (uintptr_t)text);
}
static void stop(void) { ask_host(0x18, 0x20026); }
static volatile uint32_t *const systick = (uint32_t *)0xE000E010;
static uint32_t ticks(void) { return -systick[2]; }
static void start(void) {
#ifdef __ARM_FP
  *(volatile uint32_t *)0xE000ED88 |= 0xF << 20; /* the FPU and Helium */
  __asm__ volatile("dsb; isb");
#endif
  systick[1] = 0xFFFFFF;
  systick[0] = 5;
  while (!ticks()) {
  }
}
static void run_a_million_instructions(void) {
  uint32_t rounds = 500000;
  __asm__ volatile("1: subs %0, #1; bne 1b" : "+l"(rounds) : : "cc");
}
#define READ_STACK_POINTER "mov %0, sp"
#endif

/* Strict C moves unaligned words with this. */
void *memcpy(void *to, const void *from, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i)
    ((volatile char *)to)[i] = ((const char *)from)[i];
  return to;
}

static void print(const volatile void *data, uint32_t bytes) {
  for (uint32_t i = 0; i < bytes; ++i) {
    unsigned byte = ((const volatile unsigned char *)data)[i];
    const char digits[] = {"0123456789abcdef"[byte / 16],
                           "0123456789abcdef"[byte % 16], 0};
    put(digits, 2);
  }
  put("\n", 1);
}

/* The next buffer after `end`, at an address that is aligned no more than it
 * must be. */
static volatile unsigned char *place(volatile unsigned char **end,
                                     uint32_t bytes, uint32_t alignment) {
  volatile unsigned char *buffer = *end + GAP;
  buffer += -(uintptr_t)buffer % 16 + alignment;
  *end = buffer + bytes;
  return buffer;
}

static uint32_t count_strays(volatile unsigned char *buffer, uint32_t bytes) {
  uint32_t count = 0;
  for (int i = 0; i < GAP; ++i)
    count += (buffer[-1 - i] != UNTOUCHED) + (buffer[bytes + i] != UNTOUCHED);
  return count;
}

__attribute__((noinline)) static void
measure(const onnxc_context *context, void **buffers, struct report *report) {
  static const int64_t dims[] = DIMS;
  const onnxc_model *model = net_model();
  volatile unsigned char *top;
  __asm__ volatile(READ_STACK_POINTER : "=r"(top));
  for (int depth = 1; depth <= PAINTED_STACK; ++depth)
    top[-depth] = UNTOUCHED;
  uint32_t first = ticks();
  report->status = model->run(context, dims, buffers);
  uint32_t second = ticks();
  run_a_million_instructions();
  report->ticks_per_million = ticks() - second;
  report->ticks = second - first;
  int depth = PAINTED_STACK;
  while (top[-depth] == UNTOUCHED)
    --depth;
  report->stack_bytes = (uint32_t)depth;
}

/* Not inlined, as it may use the FPU only once that is on. */
__attribute__((noinline)) static void test(void) {
  static void *buffers[COUNT];
  static onnxc_context context;
  static struct report report;
  for (uint32_t i = 0; i < sizeof memory; ++i)
    memory[i] = UNTOUCHED;
  volatile unsigned char *end = memory;
  for (int i = 0; i < COUNT; ++i) {
    volatile unsigned char *buffer =
        place(&end, tensors[i].bytes, tensors[i].alignment);
    for (uint32_t j = 0; tensors[i].input && j < tensors[i].bytes; ++j)
      buffer[j] = (unsigned char)tensors[i].input[j];
    buffers[i] = (void *)buffer;
  }
#ifndef NET_WORKSPACE_SECTION
  context.workspace = (void *)place(&end, NET_WORKSPACE_BYTES, 1);
  context.workspace_bytes = NET_WORKSPACE_BYTES;
#endif
  measure(&context, buffers, &report);
  if (context.workspace)
    report.stray_bytes = count_strays(context.workspace, NET_WORKSPACE_BYTES);
  for (int i = 0; i < COUNT; ++i) {
    report.stray_bytes += count_strays(buffers[i], tensors[i].bytes);
    if (!tensors[i].input)
      print(buffers[i], tensors[i].bytes);
  }
  print(&report, sizeof report);
}

/* QEMU's memory starts out as zeros, so there is no start-up code. */
void reset(void) {
  start();
  test();
  stop();
}
