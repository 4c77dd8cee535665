// A kernel with every op that needs sm_80 or later: see ../ptx.test and ../cuda.test.
func.func private @warps(%x: !kernel.ptr, %y: !kernel.ptr, %n: index)
    attributes {cuda.threads = 32, cuda.shared_bytes = 512} {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  %thread = cuda.thread
  %offset = arith.muli %thread, %c16 : index
  %shared = cuda.shared_address
  %row = arith.addi %shared, %offset : index
  %source = kernel.advance %x[%offset] of i8
  %valid = arith.cmpi slt, %thread, %n : index
  cuda.copy_async %source to %row if %valid
  cuda.commit_copies
  cuda.await_copies 0
  cuda.barrier
  %a = cuda.load_matrices %row : vector<4xi32>
  %b = cuda.load_matrices %row transposed : vector<2xi32>
  %next = arith.addi %offset, %c16 : index
  %below = arith.addi %shared, %next : index
  %one = cuda.load_matrices %below : i32
  %zeros = arith.constant dense<0.0> : vector<4xf32>
  %s0 = cuda.mma f16 %a, %b, %zeros : vector<4xi32>, vector<2xi32>, vector<4xf32>
  %s1 = cuda.mma bf16 %a, %b, %s0 : vector<4xi32>, vector<2xi32>, vector<4xf32>
  %s2 = cuda.mma tf32 %a, %b, %s1 : vector<4xi32>, vector<2xi32>, vector<4xf32>
  %s3 = cuda.mma f16 %b, %one, %s2 : vector<2xi32>, i32, vector<4xf32>
  %low = vector.extract %s3[0] : f32 from vector<4xf32>
  %high = vector.extract %s2[1] : f32 from vector<4xf32>
  %pair = cuda.pack bf16 %low, %high
  %rounded = cuda.round_tf32 %low
  %start = vector.from_elements %pair, %rounded, %pair, %rounded : vector<4xi32>
  %whole = cuda.mma s8 %a, %b, %start : vector<4xi32>, vector<2xi32>, vector<4xi32>
  kernel.store %whole, %y[%offset : index] {alignment = 16} : vector<4xi32>
  return
}
