// RUN: onnxc-opt %s | FileCheck %s

// Attributes that differ in a range alone stay apart. Some of so many share a
// bucket of the table that makes them unique.

// CHECK: module attributes
// CHECK-SAME: #nn.shape<n{1 to 99}>, #nn.shape<n{2 to 99}>, #nn.shape<n{3 to 99}>
// CHECK-SAME: #nn.shape<n{4 to 99}>, #nn.shape<n{5 to 99}>, #nn.shape<n{6 to 99}>
// CHECK-SAME: #nn.shape<n{7 to 99}>, #nn.shape<n{8 to 99}>, #nn.shape<n{9 to 99}>
// CHECK-SAME: #nn.shape<n{10 to 99}>, #nn.shape<n{11 to 99}>, #nn.shape<n{12 to 99}>
// CHECK-SAME: #nn.shape<n{13 to 99}>, #nn.shape<n{14 to 99}>, #nn.shape<n{15 to 99}>
// CHECK-SAME: #nn.shape<n{16 to 99}>, #nn.shape<n{17 to 99}>, #nn.shape<n{18 to 99}>
// CHECK-SAME: #nn.shape<n{19 to 99}>, #nn.shape<n{20 to 99}>, #nn.shape<n{21 to 99}>
// CHECK-SAME: #nn.shape<n{22 to 99}>, #nn.shape<n{23 to 99}>, #nn.shape<n{24 to 99}>
module attributes {test.shapes = [
  #nn.shape<n{1 to 99}>, #nn.shape<n{2 to 99}>, #nn.shape<n{3 to 99}>,
  #nn.shape<n{4 to 99}>, #nn.shape<n{5 to 99}>, #nn.shape<n{6 to 99}>,
  #nn.shape<n{7 to 99}>, #nn.shape<n{8 to 99}>, #nn.shape<n{9 to 99}>,
  #nn.shape<n{10 to 99}>, #nn.shape<n{11 to 99}>, #nn.shape<n{12 to 99}>,
  #nn.shape<n{13 to 99}>, #nn.shape<n{14 to 99}>, #nn.shape<n{15 to 99}>,
  #nn.shape<n{16 to 99}>, #nn.shape<n{17 to 99}>, #nn.shape<n{18 to 99}>,
  #nn.shape<n{19 to 99}>, #nn.shape<n{20 to 99}>, #nn.shape<n{21 to 99}>,
  #nn.shape<n{22 to 99}>, #nn.shape<n{23 to 99}>, #nn.shape<n{24 to 99}>
]} {}
