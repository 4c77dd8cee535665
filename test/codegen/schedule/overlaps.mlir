// RUN: onnxc-opt %s --split-input-file --set-target="triple=thumbv7m-none-eabi" --schedule-plan-memory | FileCheck %s

// The result starts 100 bytes, rounded up to 112, before the input that it
// overwrites, and takes the place of the residual in the next launch.
// CHECK: schedule.workspace = #nn.extent<1136>
// CHECK: schedule.workspace <112>
// CHECK: schedule.workspace <0>
// CHECK: schedule.launch @slide{{.*}}schedule.live_bytes = 1136
// CHECK: schedule.workspace <0>
// CHECK: schedule.launch @add{{.*}}schedule.live_bytes = 1024
func.func private @slide(!kernel.ptr {schedule.lead = 100}, !kernel.ptr {schedule.overwrites}, index, index, index)
func.func private @add(!kernel.ptr {schedule.lead = 0}, !kernel.ptr {schedule.overwrites}, index, index, index)
func.func @main() attributes {schedule.dims = #nn.shape<>} {
  %a = schedule.buffer <1024>
  %b = schedule.buffer <1024>
  schedule.launch @slide(%a, %b) symbols <> items <1> cycles <0>
  %c = schedule.buffer <1024>
  schedule.launch @add(%b, %c) symbols <> items <1> cycles <0>
  return
}

// -----

// An input is kept apart if it is needed later, or is read through a view too.
// CHECK: schedule.workspace = #nn.extent<2048>
// CHECK-COUNT-2: schedule.live_bytes = 2048
func.func private @slide(!kernel.ptr {schedule.lead = 16}, !kernel.ptr, !kernel.ptr {schedule.overwrites}, index, index, index)
func.func @main(%x: !kernel.ptr) attributes {schedule.dims = #nn.shape<>} {
  %a = schedule.buffer <1024>
  %b = schedule.buffer <1024>
  schedule.launch @slide(%a, %x, %b) symbols <> items <1> cycles <0>
  %view = schedule.view %a <8>
  %c = schedule.buffer <1024>
  schedule.launch @slide(%a, %view, %c) symbols <> items <1> cycles <0>
  return
}
