// y = x * [1, 2, 3, 4] + 0.5, through the workspace. `kept` is the first
// `count` rows of y, appended one by one to a block of the heap.
func.func private @scale(%x: !kernel.ptr, %w: !kernel.ptr, %b: !kernel.ptr, %y: !kernel.ptr,
                         %begin: index, %end: index, %worker: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %factor = kernel.load %w[%c0 : index] : vector<4xf32>
  %bias = kernel.load %b[%c0 : index] : vector<4xf32>
  scf.for %row = %begin to %end step %c1 {
    %at = arith.muli %row, %c4 : index
    %in = kernel.load %x[%at : index] : vector<4xf32>
    %out = math.fma %in, %factor, %bias : vector<4xf32>
    kernel.store %out, %y[%at : index] : vector<4xf32>
  }
  return
}

func.func @main(
    %x: !kernel.ptr {nn.name = "x", schedule.type = tensor<?x4xf32, #nn.shape<rows{0 to 100000}, 4>>},
    %count: !kernel.ptr {nn.name = "count", schedule.type = tensor<i64>},
    %y: !kernel.ptr {nn.name = "y", schedule.output, schedule.type = tensor<?x4xf32, #nn.shape<rows{0 to 100000}, 4>>},
    %kept: !kernel.ptr {nn.name = "kept", schedule.output, schedule.type = tensor<?x4xf32, #nn.shape<n, 4>>})
    attributes {schedule.dims = #nn.shape<rows{0 to 100000}>,
                schedule.requires = #nn.shape<99999 - rows{0 to 100000}>,
                schedule.workspace = #nn.extent<16*rows{0 to 100000} + 64*"$workers"{1 to 2147483647}>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %w = schedule.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %b = schedule.constant dense<0.5> : tensor<1000xf32>
  %t = schedule.workspace <64*"$workers"{1 to 2147483647}>
  schedule.launch @scale(%x, %w, %b, %t) symbols <> items <rows{0 to 100000}> cycles <100*rows{0 to 100000}>
  schedule.copy %t to %y <16*rows{0 to 100000}>

  %wide = kernel.load %count[%c0 : index] : i64
  %n = arith.index_cast %wide : i64 to index
  %valid = arith.cmpi sge, %n, %c0 : index
  schedule.check %valid else 1
  %none = schedule.heap 0 <0>
  %list = scf.for %i = %c0 to %n step %c1 iter_args(%old = %none) -> !kernel.ptr {
    %rows = schedule.eval <rows{0 to 100000}>
    %exists = arith.cmpi slt, %i, %rows : index
    schedule.check %exists else 2
    schedule.set <i> = %i
    %grown = schedule.heap 0 <16*i + 16> {keep}
    %from = schedule.view %t <16*i>
    %to = schedule.view %grown <16*i>
    schedule.copy %from to %to <16>
    scf.yield %grown : !kernel.ptr
  }
  schedule.set <n> = %n
  %data = schedule.box %kept <n, 4> <16*n>
  schedule.copy %list to %data <16*n>
  return
}
