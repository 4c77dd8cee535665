// The functions of eight numbers, and f16 conversions of them: see math.c.
func.func private @functions(%x: !kernel.ptr, %y: !kernel.ptr, %begin: index, %end: index, %worker: index) {
  %in = kernel.load %x[%begin : index] : vector<8xf32>
  %exp = math.exp %in : vector<8xf32>
  %expm1 = math.expm1 %in : vector<8xf32>
  %log = math.log %in : vector<8xf32>
  %log1p = math.log1p %in : vector<8xf32>
  %tanh = math.tanh %in : vector<8xf32>
  %erf = math.erf %in : vector<8xf32>
  %sin = math.sin %in : vector<8xf32>
  %cos = math.cos %in : vector<8xf32>
  %atan = math.atan %in : vector<8xf32>
  %at0 = arith.constant 0 : index
  %at1 = arith.constant 8 : index
  %at2 = arith.constant 16 : index
  %at3 = arith.constant 24 : index
  %at4 = arith.constant 32 : index
  %at5 = arith.constant 40 : index
  %at6 = arith.constant 48 : index
  %at7 = arith.constant 56 : index
  %at8 = arith.constant 64 : index
  kernel.store %exp, %y[%at0 : index] : vector<8xf32>
  kernel.store %expm1, %y[%at1 : index] : vector<8xf32>
  kernel.store %log, %y[%at2 : index] : vector<8xf32>
  kernel.store %log1p, %y[%at3 : index] : vector<8xf32>
  kernel.store %tanh, %y[%at4 : index] : vector<8xf32>
  kernel.store %erf, %y[%at5 : index] : vector<8xf32>
  kernel.store %sin, %y[%at6 : index] : vector<8xf32>
  kernel.store %cos, %y[%at7 : index] : vector<8xf32>
  kernel.store %atan, %y[%at8 : index] : vector<8xf32>
  return
}

func.func private @halves(%x: !kernel.ptr, %halves: !kernel.ptr, %back: !kernel.ptr,
                          %begin: index, %end: index, %worker: index) {
  %in = kernel.load %x[%begin : index] : vector<8xf64>
  %half = arith.truncf %in : vector<8xf64> to vector<8xf16>
  %bits = arith.bitcast %half : vector<8xf16> to vector<8xi16>
  kernel.store %bits, %halves[%begin : index] : vector<8xi16>
  %wide = arith.extf %half : vector<8xf16> to vector<8xf32>
  kernel.store %wide, %back[%begin : index] : vector<8xf32>
  return
}

func.func @main(
    %x: !kernel.ptr {nn.name = "x", schedule.type = tensor<8xf32>},
    %wide: !kernel.ptr {nn.name = "wide", schedule.type = tensor<8xf64>},
    %y: !kernel.ptr {nn.name = "y", schedule.output, schedule.type = tensor<9x8xf32>},
    %halves: !kernel.ptr {nn.name = "halves", schedule.output, schedule.type = tensor<8xf16>},
    %back: !kernel.ptr {nn.name = "back", schedule.output, schedule.type = tensor<8xf32>}) {
  schedule.launch @functions(%x, %y) symbols <> items <1> cycles <1>
  schedule.launch @halves(%wide, %halves, %back) symbols <> items <1> cycles <1>
  return
}
