// Functions of the type REAL, on a GPU: see ../ptx.test.
func.func private @sigmoid(%p: !kernel.ptr) attributes {cuda.threads = 32} {
  %i = cuda.thread
  %x = kernel.load %p[%i : index] : REAL
  %one = arith.constant 1.0 : REAL
  %negated = arith.negf %x : REAL
  %power = math.exp %negated : REAL
  %sum = arith.addf %one, %power : REAL
  %gate = arith.divf %one, %sum : REAL
  %y = arith.divf %gate, %x : REAL
  %peak = arith.maxnumf %y, %x : REAL
  kernel.store %peak, %p[%i : index] : REAL
  return
}

func.func private @rare(%p: !kernel.ptr) attributes {cuda.threads = 32} {
  %i = cuda.thread
  %x = kernel.load %p[%i : index] : vector<2xREAL>
  %sin = math.sin %x : vector<2xREAL>
  %erf = math.erf %sin : vector<2xREAL>
  %tanh = math.tanh %erf : vector<2xREAL>
  %pow = math.powf %tanh, %x : vector<2xREAL>
  %atan = math.atan %pow : vector<2xREAL>
  %y = arith.remf %atan, %x : vector<2xREAL>
  kernel.store %y, %p[%i : index] : vector<2xREAL>
  return
}
