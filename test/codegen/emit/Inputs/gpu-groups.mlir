// A kernel with every op that needs sm_90 or sm_90a: see ../ptx.test and ../cuda.test.
func.func private @groups(%y: !kernel.ptr, %n: index)
    attributes {cuda.threads = 128, cuda.resident_blocks = 2, cuda.shared_bytes = 49152, cuda.dependent_launch} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  %step = arith.constant 2 : i64
  cuda.release_next
  cuda.await_previous
  %zeros = arith.constant dense<0.0> : vector<128xf32>
  %pending = scf.for %i = %c0 to %n step %c1 iter_args(%sums = %zeros) -> vector<128xf32> {
    %a = arith.index_cast %i : index to i64
    %b = arith.addi %a, %step : i64
    cuda.publish_shared
    cuda.barrier
    %s0 = cuda.begin_mmas %sums : vector<128xf32>
    %s1 = cuda.group_mma f16 %a, %b, %s0 : vector<128xf32>
    %s2 = cuda.group_mma tf32 %b, %a, %s1 : vector<128xf32>
    cuda.commit_mmas
    %s3 = cuda.await_mmas 1 %s2 : vector<128xf32>
    scf.yield %s3 : vector<128xf32>
  }
  %done = cuda.await_mmas 0 %pending : vector<128xf32>
  %thread = cuda.thread
  %at = arith.muli %thread, %c128 : index
  kernel.store %done, %y[%at : index] {alignment = 16} : vector<128xf32>

  %none = arith.constant dense<0> : vector<4xi32>
  %w0 = cuda.begin_mmas %none : vector<4xi32>
  %w1 = cuda.group_mma s8 %step, %step, %w0 : vector<4xi32>
  cuda.commit_mmas
  %w2 = cuda.await_mmas 0 %w1 : vector<4xi32>
  kernel.store %w2, %y[%thread : index] : vector<4xi32>
  return
}
