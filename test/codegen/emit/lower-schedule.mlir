// RUN: onnxc-opt %s --lower-schedule | FileCheck %s
// RUN: rm -rf %t && mkdir %t
// RUN: onnxc-opt %s --set-target=cpu=native --emit-model=output=%t/net.o -o /dev/null
// RUN: FileCheck %s --check-prefix=HEADER < %t/net.h

// Three extents of 31 bits may overflow, so their product is checked in f64.
// CHECK-LABEL: func.func private @model_check_dims
// CHECK: arith.sitofp
// CHECK: host.return_if

// A small launch is a plain call, and a large one goes to the shared helper.
// CHECK-LABEL: func.func private @model_program
// CHECK: call @model_k0_work(
// CHECK: %[[TASK:.*]] = host.address @model_k0_work_task
// CHECK: call @model_launch(%{{.*}}, %[[TASK]],
// CHECK-NOT: @main

// HEADER: int64_t int_; /* "int"
// HEADER: int64_t a_b; /* "a b"
// HEADER: int64_t a_b_2; /* "a.b"
// HEADER: /* Input "*\057 x": float
// HEADER: #define NET_X_SHAPE {-1, -1, -1}
// HEADER: #define NET_X_2_COUNT 1
// HEADER: #define NET_WORKSPACE_2_BYTES 4
// HEADER: #define NET_7_COUNT 1
// HEADER: const float *x, const float *X_2, const float *workspace_2, float *_7);

func.func private @work(%y: !kernel.ptr, %begin: index, %end: index, %worker: index) {
  return
}

func.func @main(
    %a: !kernel.ptr {nn.name = "*/ x", schedule.type = tensor<?x?x?xf32, #nn.shape<int, "a b", "a.b">>},
    %b: !kernel.ptr {nn.name = "X", schedule.type = tensor<f32>},
    %c: !kernel.ptr {nn.name = "workspace", schedule.type = tensor<f32>},
    %y: !kernel.ptr {nn.name = "7", schedule.output, schedule.type = tensor<f32>})
    attributes {schedule.dims = #nn.shape<int, "a b", "a.b">} {
  schedule.launch @work(%y) symbols <> items <8> cycles <9999>
  schedule.launch @work(%y) symbols <> items <8> cycles <10000>
  return
}
