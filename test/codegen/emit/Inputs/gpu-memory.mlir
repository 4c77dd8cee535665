// Kernels of the ordinary kernel IR, for any GPU: see ../ptx.test and ../cuda.test.
func.func private @vectors(%x: !kernel.ptr, %weights: !kernel.ptr {cuda.constant}, %y: !kernel.ptr, %n: index)
    attributes {cuda.threads = 128, cuda.resident_blocks = 2, cuda.shared_bytes = 4096} {
  %c8 = arith.constant 8 : index
  %c1024 = arith.constant 1024 : index
  %thread = cuda.thread
  %block = cuda.block
  %mine = arith.muli %thread, %c8 : index
  %first = arith.muli %block, %c1024 : index
  %at = arith.addi %first, %mine : index
  %next = arith.addi %at, %c1024 : index
  %bits = kernel.load %x[%at : index] {alignment = 16} : vector<8xi16>
  %halves = arith.bitcast %bits : vector<8xi16> to vector<8xf16>
  %in = arith.extf %halves : vector<8xf16> to vector<8xf32>
  %scale = kernel.load %weights[%next : index] {alignment = 16} : vector<8xf32>
  %product = arith.mulf %in, %scale : vector<8xf32>
  %sum = arith.addf %product, %in : vector<8xf32>
  %shared = cuda.shared
  kernel.store %sum, %shared[%mine : index] {alignment = 16} : vector<8xf32>
  cuda.barrier
  %other = arith.xori %mine, %c8 : index
  %back = kernel.load %shared[%other : index] {alignment = 16} : vector<8xf32>
  %narrow = arith.truncf %back : vector<8xf32> to vector<8xf16>
  %out = arith.bitcast %narrow : vector<8xf16> to vector<8xi16>
  kernel.store %out, %y[%at : index] {alignment = 16} : vector<8xi16>
  return
}

func.func private @masks(%x: !kernel.ptr, %y: !kernel.ptr, %n: index) attributes {cuda.threads = 32} {
  %c16 = arith.constant 16 : index
  %thread = cuda.thread
  %at = arith.muli %thread, %c16 : index
  %inside = arith.cmpi slt, %at, %n : index
  %all = vector.broadcast %inside : i1 to vector<16xi1>
  %bytes = kernel.load %x[%at : index] if %all : vector<16xi1> {alignment = 16} : vector<16xi8>
  %twice = arith.addi %bytes, %bytes : vector<16xi8>
  kernel.store %twice, %y[%at : index] if %all : vector<16xi1> {alignment = 16} : vector<16xi8>
  %steps = arith.constant dense<[0, 100]> : vector<2xindex>
  %threads = vector.broadcast %thread : index to vector<2xindex>
  %offsets = arith.addi %threads, %steps : vector<2xindex>
  %limits = vector.broadcast %n : index to vector<2xindex>
  %some = arith.cmpi slt, %offsets, %limits : vector<2xindex>
  %gathered = kernel.load %x[%offsets : vector<2xindex>] if %some : vector<2xi1> : vector<2xf64>
  kernel.store %gathered, %y[%offsets : vector<2xindex>] : vector<2xf64>
  return
}

func.func private @stack(%x: !kernel.ptr, %y: !kernel.ptr) attributes {cuda.threads = 32} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %array = kernel.stack 4 of i32
  scf.for %i = %c0 to %c4 step %c1 {
    %item = kernel.load %x[%i : index] : i32
    %other = cuda.shuffle %item xor 16
    kernel.store %other, %array[%i : index] : i32
  }
  %whole = kernel.load %array[%c0 : index] {alignment = 16} : vector<4xi32>
  kernel.store %whole, %y[%c0 : index] {alignment = 8} : vector<4xi32>
  %value = kernel.load %x[%c4 : index] : f32
  %power = cuda.approximate ex2 %value
  %inverse = cuda.approximate rcp %power
  %pair = cuda.pack f16 %power, %inverse
  kernel.store %pair, %y[%c4 : index] : i32
  kernel.prefetch %x
  return
}
