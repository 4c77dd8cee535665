// RUN: onnxc-opt %s --split-input-file --schedule-plan-memory | FileCheck %s

// The first and the third are never live together. Sizes round up to 64, so
// the second starts at 1024 and ends at 1152.
// CHECK: schedule.workspace = #nn.extent<1152>
// CHECK: schedule.workspace <0>
// CHECK: schedule.workspace <1024>
// CHECK: schedule.workspace <0>
func.func @main() attributes {schedule.dims = #nn.shape<>} {
  %a = schedule.buffer <1000>
  %b = schedule.buffer <100>
  schedule.copy %a to %b <1>
  %c = schedule.buffer <500>
  schedule.copy %b to %c <1>
  return
}

// -----

// A use through a view, inside a loop, keeps a buffer for the whole loop.
// CHECK: schedule.workspace = #nn.extent<128>
func.func @main(%x: !kernel.ptr, %n: index) attributes {schedule.dims = #nn.shape<>} {
  %a = schedule.buffer <64>
  %view = schedule.view %a <8>
  scf.for %i = %n to %n step %n {
    schedule.copy %view to %x <1>
    %b = schedule.buffer <64>
    schedule.copy %x to %b <1>
  }
  return
}

// -----

// Slots follow the fixed part, and are as large as their largest buffer. What
// depends on a value comes from the allocator.
// CHECK: schedule.workspace = #nn.extent<320*n + 64>
// CHECK: schedule.workspace <0>
// CHECK: schedule.workspace <64>
// CHECK: schedule.workspace <256*n + 64>
// CHECK: schedule.workspace <64>
// CHECK: schedule.heap 0 <4*found>
func.func @main() attributes {schedule.dims = #nn.shape<n>} {
  %fixed = schedule.buffer <64>
  %a = schedule.buffer <128*n>
  %b = schedule.buffer <64*n>
  schedule.copy %a to %b <1>
  %c = schedule.buffer <256*n>
  schedule.copy %b to %c <1>
  %late = schedule.buffer <4*found>
  return
}

// -----

// Of the free slots, a buffer takes the nearest in size: 1024 is nearer to 768
// than 256 is. None is within 16 times of the last buffer, so that opens one.
// CHECK: schedule.workspace = #nn.extent<66816*n>
// CHECK: schedule.workspace <0>
// CHECK: schedule.workspace <256*n>
// CHECK: schedule.workspace <256*n>
// CHECK: schedule.workspace <1280*n>
func.func @main(%x: !kernel.ptr) attributes {schedule.dims = #nn.shape<n>} {
  %small = schedule.buffer <256*n>
  %large = schedule.buffer <1024*n>
  schedule.copy %small to %large <1>
  %medium = schedule.buffer <768*n>
  schedule.copy %x to %medium <1>
  %huge = schedule.buffer <65536*n>
  schedule.copy %x to %huge <1>
  return
}

// -----

// These two are near in size only for some n, but one slot is never larger than
// two.
// CHECK: schedule.workspace = #nn.extent<max(
// CHECK-COUNT-2: schedule.workspace <0>
func.func @main() attributes {schedule.dims = #nn.shape<n>} {
  %square = schedule.buffer <64*n*n>
  %rows = schedule.buffer <131072*n>
  return
}
