// Every function of two numbers of the type REAL: see library.c.
func.func private @functions(%in: !kernel.ptr, %out: !kernel.ptr, %begin: index, %end: index, %worker: index) {
  %x = kernel.load %in[%begin : index] : REAL
  %y = kernel.load %in[%end : index] : REAL
  %exp = math.exp %x : REAL
  %expm1 = math.expm1 %x : REAL
  %log = math.log %x : REAL
  %log1p = math.log1p %x : REAL
  %erf = math.erf %x : REAL
  %sin = math.sin %x : REAL
  %cos = math.cos %x : REAL
  %tan = math.tan %x : REAL
  %asin = math.asin %x : REAL
  %acos = math.acos %x : REAL
  %atan = math.atan %x : REAL
  %sinh = math.sinh %x : REAL
  %cosh = math.cosh %x : REAL
  %tanh = math.tanh %x : REAL
  %asinh = math.asinh %x : REAL
  %acosh = math.acosh %x : REAL
  %atanh = math.atanh %x : REAL
  %pow = math.powf %x, %y : REAL
  %atan2 = math.atan2 %x, %y : REAL
  %fmod = arith.remf %x, %y : REAL
  %all = vector.from_elements %exp, %expm1, %log, %log1p, %erf, %sin, %cos, %tan, %asin, %acos, %atan,
      %sinh, %cosh, %tanh, %asinh, %acosh, %atanh, %pow, %atan2, %fmod : vector<20xREAL>
  kernel.store %all, %out[%begin : index] : vector<20xREAL>
  return
}

func.func @main(
    %in: !kernel.ptr {nn.name = "in", schedule.type = tensor<2xREAL>},
    %out: !kernel.ptr {nn.name = "out", schedule.output, schedule.type = tensor<20xREAL>}) {
  schedule.launch @functions(%in, %out) symbols <> items <1> cycles <1>
  return
}
