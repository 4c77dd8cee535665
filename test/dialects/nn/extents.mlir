// RUN: onnxc-opt %s | onnxc-opt | FileCheck %s

// The parser builds extents by the same arithmetic as the compiler, so what is
// printed is their canonical form.

// CHECK-LABEL: @polynomials
// CHECK-SAME: #nn.shape<a*a - b*b, 0, 2*a + 1>
func.func private @polynomials() attributes {
  x = #nn.shape<a*a + a*b - b*a - b*b, a - a, 1 + a + a>}

// Reshape's -1 divides out, also by a sum.
// CHECK-LABEL: @exact_division
// CHECK-SAME: #nn.shape<12, heads, 0>
func.func private @exact_division() attributes {
  x = #nn.shape<floordiv(384*batch*seq, 32*seq*batch),
                floordiv(heads*past + heads*seq, past + seq), mod(6*n, 3)>}

// Two convolutions of stride 2 are one division.
// CHECK-LABEL: @nested_division
// CHECK-SAME: #nn.shape<floordiv(w + 3, 4)>
func.func private @nested_division() attributes {
  x = #nn.shape<floordiv(floordiv(w + 1, 2) + 1, 2)>}

// Lanes cannot carry into the next head, nor a position into the next row.
// CHECK-LABEL: @ranges
// CHECK-SAME: #nn.shape<floordiv(j, 4), lane{0 to 7} + 8*mod(j, 4), row, i{below seq}>
func.func private @ranges() attributes {
  x = #nn.shape<floordiv(8*j + lane{0 to 7}, 32), mod(8*j + lane{0 to 7}, 32),
                floordiv(row*seq + i{below seq}, seq),
                mod(row*seq + i{below seq}, seq)>}

// CHECK-LABEL: @extrema
// CHECK-SAME: #nn.shape<seq, seq{1 to 512}, min(seq, 512), a + b, min(a, b)>
func.func private @extrema() attributes {
  x = #nn.shape<min(seq, 9223372036854775807), min(seq{1 to 512}, 512),
                min(512, seq), max(a + b, a), min(min(b, a), a)>}

// CHECK-LABEL: @constants
// CHECK-SAME: #nn.shape<-4, 1, -9223372036854775808, 9223372036854775807>
func.func private @constants() attributes {
  x = #nn.shape<floordiv(-7, 2), mod(-7, 2), -9223372036854775808,
                4611686018427387904*4>}

// CHECK-LABEL: @names
// CHECK-SAME: #nn.shape<"past + 1", min, "$0"{-5 to 5}>
func.func private @names() attributes {
  x = #nn.shape<"past + 1", min, "$0"{-5 to 5}>}

// Counters that differ in their limits alone stay apart.
// CHECK-LABEL: @limits
// CHECK-SAME: x = #nn.shape<i{below m}>, y = #nn.shape<i{below n}>
func.func private @limits() attributes {
  x = #nn.shape<i{below m}>, y = #nn.shape<i{below n}>}
