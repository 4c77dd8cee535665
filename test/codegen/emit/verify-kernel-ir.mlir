// RUN: onnxc-opt %s --verify-kernel-ir --split-input-file --verify-diagnostics

func.func @unlisted(%x: f32) {
  // expected-error @below {{is not part of the kernel IR}}
  %y = math.cbrt %x : f32
  return
}

// -----
func.func @sum(%x: vector<4xf32>) {
  // expected-error @below {{is not part of the kernel IR}}
  %y = vector.reduction <add>, %x : vector<4xf32> into f32
  return
}

// -----
func.func @matrix(%x: vector<2x2xf32>) {
  // expected-error @below {{has the type 'vector<2x2xf32>'}}
  %y = arith.negf %x : vector<2x2xf32>
  return
}

// -----
func.func @half(%x: f16) {
  // expected-error @below {{computes in f16}}
  %y = arith.negf %x : f16
  return
}

// -----
func.func @bit(%p: !kernel.ptr, %i: index) {
  // expected-error @below {{moves i1}}
  %y = kernel.load %p[%i : index] : i1
  return
}

// -----
func.func @lanes(%p: !kernel.ptr, %i: vector<4xindex>) {
  // expected-error @below {{another number of offsets}}
  %y = kernel.load %p[%i : vector<4xindex>] : vector<8xf32>
  return
}

// -----
func.func @unplanned() {
  // expected-error @below {{plan the memory first}}
  %p = schedule.buffer <64>
  return
}

// -----
func.func @host() {
  // expected-error @below {{is outside a GPU kernel}}
  cuda.barrier
  return
}

// -----
func.func @caller() attributes {cuda.threads = 32} {
  // expected-error @below {{cannot be in a GPU kernel}}
  call @caller() : () -> ()
  return
}
