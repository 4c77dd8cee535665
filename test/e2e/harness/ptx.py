"""Rewrites PTX as CUDA source, one statement for each instruction, so that the emulation runs it.

A register is an unsigned integer, which an instruction reads as the type in its name. An
instruction that is not known here raises an error.
"""

import re

_PREAMBLE = """#include <math.h>
#define FLOAT(bits) __uint_as_float(bits)
#define DOUBLE(bits) __longlong_as_double(bits)
template <typename T, int N> struct alignas(sizeof(T) * N) Lanes { T lane[N]; };
static uint32_t permute(uint32_t low, uint32_t high, uint32_t choices) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i, choices >>= 4) {
    int8_t byte = (uint64_t(high) << 32 | low) >> choices % 8 * 8;
    result |= uint32_t(uint8_t(choices & 8 ? byte >> 7 : byte)) << 8 * i;
  }
  return result;
}
"""
_ENTRY = re.compile(r"\.entry (\w+)\((.*?)\)\s*\.maxntid (\d+)[^{]*\{(.*?)\n\}", re.DOTALL)
_STATEMENT = re.compile(r"[{}]|\$\w+:|[^\s;][^;]*;")
_OPERAND = re.compile(r"\{[^}]*\}|[^\s,]+")
_TYPE = re.compile(r"pred|(?:[bsuf]|bf|tf)\d+(?:x2)?")

_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%"}
_INFIX |= {"and": "&", "or": "|", "xor": "^"}
_COMMON = {name: f"{{0}} {symbol} {{1}}" for name, symbol in _INFIX.items()} | {"neg": "-{0}"}
_FLOAT_FORMULAS = _COMMON | {
    "abs": "fabs({0})",
    "copysign": "copysign({1}, {0})",
    "ex2.approx": "ptx_ex2({0})",
    "fma": "fma{f}({0}, {1}, {2})",
    "max": "fmax({0}, {1})",
    "min": "fmin({0}, {1})",
    "rcp": "1 / {0}",
    "rcp.approx": "ptx_rcp({0})",
    "sqrt": "sqrt({0})",
}
# The operands of these have been widened to 64 bits.
_INTEGER_FORMULAS = _COMMON | {
    "abs": "{0} < 0 ? -{0} : {0}",
    "bfe": "({wide})((uint64_t){0} << (64 - {1} - {2})) >> (64 - {2})",
    "bfi": "{1} & ~(~(~0ull << {3}) << {2}) | ({0} & ~(~0ull << {3})) << {2}",
    "div": "{1} ? (__int128){0} / {1} : -1",
    "mad": "{0} * {1} + {2}",
    "max": "{0} > {1} ? {0} : {1}",
    "max.relu": "{0} < 0 && {1} < 0 ? 0 : {0} > {1} ? {0} : {1}",
    "min": "{0} < {1} ? {0} : {1}",
    "min.relu": "{0} < 0 || {1} < 0 ? 0 : {0} < {1} ? {0} : {1}",
    "mul.hi": "(unsigned __int128){0} * {1} >> {bits}",
    "not": "{bits} == 1 ? !{0} : ~{0}",
    "popc": "__builtin_popcountll({0})",
    "prmt": "permute({0}, {1}, {2})",
    "rem": "{1} ? (__int128){0} % {1} : -1",
    "shf.l.wrap": "({1} << 32 | {0}) << {2} % 32 >> 32",
    "shf.r.wrap": "({1} << 32 | {0}) >> {2} % 32",
    "shl": "(uint32_t){1} < 64 ? {0} << {1} : 0",
    "shr": "(uint32_t){1} < 64 ? {0} >> {1} : {0} >> 63 >> 1",
}
_ORDERED = {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_COMPARISONS = {name: f"{{0}} {symbol} {{1}}" for name, symbol in _ORDERED.items()}
_COMPARISONS |= {"ne": "{0} < {1} || {0} > {1}", "nan": "{0} != {0} || {1} != {1}"}
_COMPARISONS |= {f"{name}u": f"{c} || {_COMPARISONS['nan']}" for name, c in _COMPARISONS.items()}
_COMPARISONS |= {"num": "{0} == {0} && {1} == {1}"}
_ROUNDINGS = {"rni": "nearbyint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_CALLS = {
    "bar.sync": "__syncthreads()",
    "cp.async.commit_group": "ptx_commit_copies()",
    "cp.async.wait_group": "ptx_await_copies<{0}>()",
    "cvt.rn.bf16x2.f32": "{0} = ptx_pack_bf16(FLOAT({2}), FLOAT({1}))",
    "cvt.rn.f16x2.f32": "{0} = ptx_pack_f16(FLOAT({2}), FLOAT({1}))",
    "cvt.rna.tf32.f32": "{0} = ptx_round_tf32(FLOAT({1}))",
    "exit": "__builtin_trap()",  # LLVM's code for `unreachable`
    "fence.proxy.async.shared::cta": "ptx_publish_shared()",
    "griddepcontrol.launch_dependents": "ptx_release_next()",
    "griddepcontrol.wait": "ptx_await_previous()",
    "prefetch.global.L2": "",
    "ret": "return",
    "shfl.sync.bfly.b32": "{0} = ptx_shuffle<{2}>({1})",
    "wgmma.commit_group.sync.aligned": "ptx_commit_mmas()",
    "wgmma.fence.sync.aligned": "ptx_begin_mmas()",
    "wgmma.wait_group.sync.aligned": "ptx_await_mmas<{0}>()",
}


def _bits(kind):
    return 1 if kind == "pred" else int(re.search(r"\d+", kind)[0])


def _c_type(kind):
    return "bool" if kind == "pred" else f"{'' if kind[0] == 's' else 'u'}int{_bits(kind)}_t"


def _wide(kind):
    return "int64_t" if kind[0] == "s" else "uint64_t"


def _read(kind, operand):
    floats = {"f16": "ptx_widen_f16", "f32": "FLOAT", "f64": "DOUBLE"}
    if kind in floats:
        return f"{floats[kind]}({operand})"
    return f"(({_wide(kind)})({_c_type(kind)})({operand}))"


def _write(kind, register, value):
    floats = {"f16": "ptx_narrow_f16", "f32": "__float_as_uint", "f64": "__double_as_longlong"}
    return f"{register} = {floats.get(kind, f'({_c_type(kind)})')}({value})"


def _lanes(operand):
    return operand.strip("{}").split(", ")


def _access(words, kind, first, second):
    address, registers = (second, _lanes(first)) if words[0] == "ld" else (first, _lanes(second))
    address = address.strip("[]")
    if "param" in words:
        return f"{first} = ({_c_type(kind)}){address}"
    if "shared" in words:
        address = f"ptx_shared() + int32_t({address} - ptx_shared_address())"
    if "local" in words:
        address = f"ptx_local + int32_t({address} - uint64_t(ptx_local))"
    lanes = f"Lanes<{_c_type(kind)}, {len(registers)}>"
    if words[0] == "st":
        values = ", ".join(f"{_c_type(kind)}({register})" for register in registers)
        return f"*({lanes} *)({address}) = {lanes}{{{{{values}}}}}"
    moves = "".join(f"{register} = x.lane[{i}]; " for i, register in enumerate(registers))
    return f"{{ auto x = *({lanes} *)({address}); {moves}}}"


def _move(kind, target, source):
    """Either side may be a list of the other's parts."""
    targets, sources = _lanes(target), _lanes(source)
    step = _bits(kind) // max(len(targets), len(sources))
    if len(sources) > 1:
        parts = (f"{_read(f'u{step}', part)} << {i * step}" for i, part in enumerate(sources))
        return f"{target} = {' | '.join(parts)}"
    moves = (f"{part} = {source} >> {i * step}" for i, part in enumerate(targets) if part != "_")
    return ", ".join(moves)


def _convert(words, to, source, target, operand):
    value = _read(source, operand)
    for name in _ROUNDINGS.keys() & words:
        value = f"{_ROUNDINGS[name]}({value})"
    return _write(to, target, value)


def _tensor_core(words, kinds, operands):
    results = _lanes(operands[0])
    addresses = ", ".join(f"&{register}" for register in results)
    if words[0] == "ldmatrix":
        row = operands[1].strip("[]")
        return f"emulation::loadMatrices({row}, {int('trans' in words)}, {addresses})"
    name = f"emulation::Format::{kinds[1].upper()}"
    if words[0] == "wgmma":
        assert f"m64n{2 * len(results)}k{256 // _bits(kinds[1])}" in words
        assert operands[3:] == ["1", "1", "1", "0", "0"][: len(operands) - 3]
        return f"ptx_group_mma_{kinds[1]}({', '.join(results + operands[1:3])})"
    a, b = _lanes(operands[1]), _lanes(operands[2])
    assert f"m16n8k{64 * len(a) // _bits(kinds[1])}" in words and operands[3] == operands[0]
    return f"emulation::mma({name}, {addresses}, {', '.join([*a, '0', '0'][:4] + [*b, '0'][:2])})"


def _arithmetic(words, kind, target, operands):
    values = [_read(kind, operand) for operand in operands]
    if words[0] == "setp":
        return f"{target} = {_COMPARISONS[words[1]].format(*values)}"
    name = ".".join(word for word in words[:-1] if word not in ("lo", "wide", "rn", "ftz"))
    bits = _bits(kind)
    if "wide" in words:
        kind = f"{kind[0]}{2 * bits}"
        values[2:] = [_read(kind, operand) for operand in operands[2:]]
    formula = (_FLOAT_FORMULAS if kind[0] == "f" else _INTEGER_FORMULAS)[name]
    value = formula.format(*values, bits=bits, wide=_wide(kind), f="f" * (bits == 32))
    return _write(kind, target, value)


def _instruction(name, operands):
    words = name.split(".")
    kinds = [word for word in words if _TYPE.fullmatch(word)]
    if name in _CALLS:
        return _CALLS[name].format(*operands)
    match words[0]:
        case "bra":
            return f"goto {operands[0]}"
        case "cp":
            target, source, size, read = (operand.strip("[]") for operand in operands)
            return f"ptx_copy_async({target}, (const char *)({source}), {read} == {size})"
        case "cvt":
            return _convert(words, *kinds, *operands)
        case "ld" | "st":
            return _access(words, *kinds, *operands)
        case "ldmatrix" | "mma" | "wgmma":
            return _tensor_core(words, kinds, operands)
        case "mov":
            return _move(*kinds, *operands)
        case "cvta" if "shared" not in words:
            return _move(*kinds, *operands)
        case "selp":
            return "{0} = {3} ? {1} : {2}".format(*operands)
    return _arithmetic(words, *kinds, operands[0], operands[1:])


def _declaration(text):
    if local := re.fullmatch(r"\.local \.align (\d+) \.b8\s+(\w+)\[(\d+)\]", text):
        alignment, name, size = local.groups()
        return f"alignas({alignment}) char ptx_local[{size}]; uint64_t {name} = (uint64_t)ptx_local"
    if text.startswith(".pragma"):
        return ""
    _, kind, names = text.split(None, 2)
    if series := re.fullmatch(r"(\w+)<(\d+)>", names):
        names = ", ".join(f"{series[1]}{i}" for i in range(int(series[2])))
    return f"{_c_type(kind[1:])} {names}"


def _statement(text):
    if not text.endswith(";"):
        return text + ";" * text.endswith(":")
    text, guard = text[:-1], ""
    if text.startswith("."):
        return f"{_declaration(text)};"
    if text.startswith("@"):
        condition, text = text[1:].split(None, 1)
        guard = f"if ({condition}) "
    name, *rest = text.split(None, 1)
    try:
        return f"{guard}{_instruction(name, _OPERAND.findall(''.join(rest)))}; /* {text} */"
    except (LookupError, TypeError) as error:
        raise NotImplementedError(f"the emulation lacks the instruction {text}") from error


def to_cuda(ptx):
    """The kernels of a PTX text, as source for `emulation.build`."""
    ptx = re.sub(r"//.*", "", ptx)
    ptx = re.sub(r"\b0[fd](?=[0-9A-F]{8})", "0x", ptx)
    for special, value in [("%tid.x", "threadIdx.x"), ("%ctaid.x", "blockIdx.x"), ("%", "")]:
        ptx = ptx.replace(special, value)
    ptx = ptx.replace("$shared", "ptx_shared_address()")
    lines = [_PREAMBLE]
    for name, parameters, threads, body in _ENTRY.findall(ptx):
        declared = re.findall(r"\.param \.(\w+)[^,]*?(\w+)(?:,|\s*$)", parameters)
        signature = ", ".join(f"{_c_type(kind)} {parameter}" for kind, parameter in declared)
        lines.append(f"__global__ void __launch_bounds__({threads}) {name}({signature}) {{")
        lines += [*map(_statement, _STATEMENT.findall(body)), "}"]
    return "\n".join(lines) + "\n"
