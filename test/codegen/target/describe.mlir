// RUN: onnxc-opt %s --set-target="triple=x86_64-linux-gnu cpu=znver5" | FileCheck %s --check-prefix=ZEN5
// ZEN5: cpu = "znver5", fallbacks = "", features = "", fma = 1 : i64, halves_per_dot = 2 : i64, integers_per_dot = 4 : i64, l1_bytes = 49152 : i64, l2_bytes = 1048576 : i64
// ZEN5-SAME: vector_bytes = 64 : i64, vector_registers = 32

// Without AVX there is no FMA either.
// RUN: onnxc-opt %s --set-target="triple=x86_64-linux-gnu cpu=x86-64-v3 features=-avx" | FileCheck %s --check-prefix=SSE
// SSE: fma = 0 {{.*}} vector_bytes = 16 : i64, vector_registers = 16

// RUN: onnxc-opt %s --set-target="triple=x86_64-linux-gnu cpu=x86-64-v3 tile-for=x86-64-v4" | FileCheck %s --check-prefix=TILE
// TILE: cpu = "x86-64-v3"{{.*}} vector_bytes = 64 : i64, vector_registers = 32

// RUN: onnxc-opt %s --set-target="triple=aarch64-linux-gnu" | FileCheck %s --check-prefix=NEON
// NEON: fma = 1 {{.*}} pointer_bytes = 8 {{.*}} vector_bytes = 16 : i64, vector_registers = 32

// RUN: onnxc-opt %s --set-target="triple=thumbv7em-none-eabihf cpu=cortex-m4" | FileCheck %s --check-prefix=M4
// M4: fma = 1 {{.*}} l1_bytes = 0 : i64, l2_bytes = 0 {{.*}} pointer_bytes = 4 {{.*}} vector_bytes = 4 : i64, vector_registers = 32

// RUN: not onnxc-opt %s --set-target="triple=x86_64-linux-gnu cpu=haswel" 2>&1 | FileCheck %s --check-prefix=CPU
// CPU: 'haswel' is not a CPU of x86_64-unknown-linux-gnu; the closest name is 'haswell'

// RUN: not onnxc-opt %s --set-target="triple=x86_64-linux-gnu cpu=pentium4" 2>&1 | FileCheck %s --check-prefix=NARROW
// NARROW: 'pentium4' cannot run 64-bit code

// RUN: not onnxc-opt %s --set-target="triple=aarch64-linux-gnu features=+avx" 2>&1 | FileCheck %s --check-prefix=FEATURE
// FEATURE: 'avx' is not a feature of aarch64

// RUN: not onnxc-opt %s --set-target="triple=m68k-linux" 2>&1 | FileCheck %s --check-prefix=TRIPLE
// TRIPLE: 'm68k-linux' is not a little-endian x86, AArch64

// RUN: onnxc-opt %s --set-target="triple=x86_64-linux-gnu cpu=x86-64-v2,x86-64-v4,haswell" | FileCheck %s --check-prefix=LEVELS
// LEVELS: cpu = "x86-64-v4", fallbacks = "haswell,x86-64-v2"

// RUN: onnxc-opt %s --set-target="triple=aarch64-linux-android cpu=generic,+dotprod,+i8mm" | FileCheck %s --check-prefix=PHONES
// PHONES: cpu = "generic", fallbacks = "-i8mm,-dotprod", features = "+dotprod,+i8mm"

// An M1 has dot products already.
// RUN: onnxc-opt %s --set-target="triple=arm64-apple-macos cpu=apple-m1,+dotprod,+i8mm" | FileCheck %s --check-prefix=MAC
// MAC: cpu = "apple-m1", fallbacks = "-i8mm", features = "+i8mm"

// RUN: onnxc-opt %s --set-target="triple=aarch64-linux-gnu cpu=cortex-a53,neoverse-v1,cortex-a76" | FileCheck %s --check-prefix=CORES
// CORES: cpu = "neoverse-v1", fallbacks = "cortex-a76,cortex-a53"

// RUN: not onnxc-opt %s --set-target="triple=aarch64-linux-gnu cpu=generic,+sve" 2>&1 | FileCheck %s --check-prefix=EXTENSION
// EXTENSION: 'generic,+sve' must list CPUs, or else one AArch64 CPU and then +dotprod, +i8mm or both

// RUN: not onnxc-opt %s --set-target="triple=aarch64-none-elf cpu=generic,+dotprod" 2>&1 | FileCheck %s --check-prefix=BARE
// BARE: code for aarch64-unknown-none-elf cannot choose among several CPUs

module {}
