# The built-in operations. Each family lists the endings of its names, with the width of each form.

# Integer arithmetic
- endings: { "": 32, "64": 64 }
  operations:
    add: { in: [a, b], out: "a + b" }
    sub: { in: [a, b], out: "a - b" }
    mul: { in: [a, b], out: "a * b" }
    addsub: { in: [a, b], out: ["a + b", "a - b"] }
    shl1add: { in: [a, b], out: "(a << 1) + b" }
    shl2add: { in: [a, b], out: "(a << 2) + b" }
    div: { in: [a, b], out: "a / b" }
    divu: { in: [a, b], out: "divu(a, b)" }
    mod: { in: [a, b], out: "a % b" }
    modu: { in: [a, b], out: "remu(a, b)" }
    mulhi: { in: [a, b], out: "mulhi(sext(a, port_bits(a)), sext(b, port_bits(b)))" }
    mulhiu: { in: [a, b], out: "mulhiu(a, b)" }
    mulhisu: { in: [a, b], out: "mulhiu(sext(a, port_bits(a)), b) - (a[port_bits(a) - 1] ? b : 0)" }
    min: { in: [a, b], out: "min(sext(a, port_bits(a)), sext(b, port_bits(b)))" }
    max: { in: [a, b], out: "max(sext(a, port_bits(a)), sext(b, port_bits(b)))" }
    minu: { in: [a, b], out: "minu(a, b)" }
    maxu: { in: [a, b], out: "maxu(a, b)" }
    ior: { in: [a, b], out: "a | b" }
    xor: { in: [a, b], out: "a ^ b" }
    andn: { in: [a, b], out: "a & ~b" }
    shl: { in: [a, b], out: "a << b" }
    shr: { in: [a, b], out: "b > port_bits(a) ? 0 : a >> b" }
    shru: { in: [a, b], out: "gtu(b, port_bits(a)) ? 0 : a >>> b" }
    rotl: { in: [a, b], out: "rotl(a, b)" }
    rotr: { in: [a, b], out: "rotr(a, b)" }
    eq: { in: [a, b], out: "a == b" }
    ne: { in: [a, b], out: "a != b" }
    gt: { in: [a, b], out: "a > b" }
    ge: { in: [a, b], out: "a >= b" }
    lt: { in: [a, b], out: "a < b" }
    le: { in: [a, b], out: "a <= b" }
    gtu: { in: [a, b], out: "gtu(a, b)" }
    geu: { in: [a, b], out: "geu(a, b)" }
    ltu: { in: [a, b], out: "ltu(a, b)" }
    leu: { in: [a, b], out: "leu(a, b)" }
    and: { in: [a, b], out: "a & b" }
    neg: { in: [a], out: "-a" }
    abs: { in: [a], out: "abs(a)" }
    not: { in: [a], out: "~a" }
    mac: { in: [a, b, c], out: "a + b * c" }
    select: { in: [a, b, c], out: "c & 1 ? a : b" }
    # The remainder to the nearest multiple, ties to even.
    rem:
      in: [a, b]
      do: |
        let r = abs(a % b);
        let rest = abs(b) - r;
        if gtu(r, rest) || r == rest && a / b & 1 { r = -rest; }
      out: "a < 0 ? -r : r"
    remu:
      in: [a, b]
      do: let r = remu(a, b);
      out: "gtu(r, b - r) || r == b - r && divu(a, b) & 1 ? r - b : r"

# Shifts by a constant
- endings: { _32: 32, _64: 64 }
  operations:
    shl1: { in: [a], out: "a << 1" }
    shl2: { in: [a], out: "a << 2" }
    shl4: { in: [a], out: "a << 4" }
    shl8: { in: [a], out: "a << 8" }
    shl16: { in: [a], out: "a << 16" }
    shr1: { in: [a], out: "a >> 1" }
    shr2: { in: [a], out: "a >> 2" }
    shr4: { in: [a], out: "a >> 4" }
    shr8: { in: [a], out: "a >> 8" }
    shr16: { in: [a], out: "a >> 16" }
    shru1: { in: [a], out: "a >>> 1" }
    shru2: { in: [a], out: "a >>> 2" }
    shru4: { in: [a], out: "a >>> 4" }
    shru8: { in: [a], out: "a >>> 8" }
    shru16: { in: [a], out: "a >>> 16" }

# Extension and the like
- endings: { "": 32 }
  operations:
    sxbw: { in: [a], out: "sext(a, 1)" }
    sxqw: { in: [a], out: "sext(a, 8)" }
    sxhw: { in: [a], out: "sext(a, 16)" }
    truncwh: { in: [a], out: "zext(a, 16)" }
    bcast2: { in: [a], out: [a, a] }
    bcast4: { in: [a], out: [a, a, a, a] }
    bcast8: { in: [a], out: [a, a, a, a, a, a, a, a] }
    lmbd:
      in: [a, b]
      do: if gtu(b, 1) { fault("the bit to look for must be 0 or 1"); }
      out: "b ? (a ? clz(a) : 33) : clz(~a)"

# Extension to 64 bits
- endings: { "64": 64 }
  operations:
    sxq: { in: [a], out: "sext(a, 8)" }
    sxh: { in: [a], out: "sext(a, 16)" }
    sxw: { in: [a], out: "sext(a, 32)" }
    zxw: { in: [a], out: "zext(a, 32)" }

# Little-endian memory
- endings: { "": 32 }
  operations:
    ld8: { in: [a], out: "sext(load_le(a, 1), cell_bits)" }
    ldu8: { in: [a], out: "load_le(a, 1)" }
    st8: { in: [a, b], do: 'store_le(a, 1, b)' }
    ld16: { in: [a], out: "sext(load_le(a, 2), 2 * cell_bits)" }
    ldu16: { in: [a], out: "load_le(a, 2)" }
    st16: { in: [a, b], do: 'store_le(a, 2, b)' }
    ld32: { in: [a], out: "sext(load_le(a, 4), 4 * cell_bits)" }
    ldu32: { in: [a], out: "load_le(a, 4)" }
    st32: { in: [a, b], do: 'store_le(a, 4, b)' }
    ald8: { in: [a, b], out: "sext(load_le(a + b, 1), cell_bits)" }
    aldu8: { in: [a, b], out: "load_le(a + b, 1)" }
    ast8: { in: [a, b, c], do: 'store_le(a + b, 1, c)' }
    ald16: { in: [a, b], out: "sext(load_le(a + b, 2), 2 * cell_bits)" }
    aldu16: { in: [a, b], out: "load_le(a + b, 2)" }
    ast16: { in: [a, b, c], do: 'store_le(a + b, 2, c)' }
    ald32: { in: [a, b], out: "sext(load_le(a + b, 4), 4 * cell_bits)" }
    aldu32: { in: [a, b], out: "load_le(a + b, 4)" }
    ast32: { in: [a, b, c], do: 'store_le(a + b, 4, c)' }

# Big-endian memory
- endings: { "": 32 }
  operations:
    ldq: { in: [a], out: "sext(load_be(a, 1), cell_bits)" }
    ldqu: { in: [a], out: "load_be(a, 1)" }
    stq: { in: [a, b], do: 'store_be(a, 1, b)' }
    ldh: { in: [a], out: "sext(load_be(a, 2), 2 * cell_bits)" }
    ldhu: { in: [a], out: "load_be(a, 2)" }
    sth: { in: [a, b], do: 'store_be(a, 2, b)' }
    ldw: { in: [a], out: "sext(load_be(a, 4), 4 * cell_bits)" }
    stw: { in: [a, b], do: 'store_be(a, 4, b)' }

# Memory, 64 bits at a time. The big-endian pair needs only the alignment of its halves.
- endings: { "": 64 }
  operations:
    ld64: { in: [a], out: "load_le(a, 8)" }
    st64: { in: [a, b], do: 'store_le(a, 8, b)' }
    ald64: { in: [a, b], out: "load_le(a + b, 8)" }
    ast64: { in: [a, b, c], do: 'store_le(a + b, 8, c)' }
    ldd: { in: [a], out: "load_be(a, 4) << 32 | load_be(a + 4, 4)" }
    std: { in: [a, b], do: 'store_be(a, 4, b >>> 32); store_be(a + 4, 4, b)' }

# Floating point
- endings: { f: 32, d: 64 }
  operations:
    add: { in: [a, b], out: "fadd(a, b)" }
    sub: { in: [a, b], out: "fsub(a, b)" }
    mul: { in: [a, b], out: "fmul(a, b)" }
    div: { in: [a, b], out: "fdiv(a, b)" }
    sqrt: { in: [a], out: "fsqrt(a)" }
    neg: { in: [a], out: "a ^ rotr(1, 1)" }
    abs: { in: [a], out: "flt(a, 0) ? a ^ rotr(1, 1) : a" }
    mac: { in: [a, b, c], out: "fadd(a, fmul(b, c))" }
    msu: { in: [a, b, c], out: "fsub(a, fmul(b, c))" }
    min: { in: [a, b], out: "flt(a, b) ? a : b" }
    max: { in: [a, b], out: "flt(b, a) ? a : b" }
    eq: { in: [a, b], out: "feq(a, b)" }
    ne: { in: [a, b], out: "flt(a, b) | flt(b, a)" }
    gt: { in: [a, b], out: "flt(b, a)" }
    ge: { in: [a, b], out: "fle(b, a)" }
    lt: { in: [a, b], out: "flt(a, b)" }
    le: { in: [a, b], out: "fle(a, b)" }
    ord: { in: [a, b], out: "feq(a, a) & feq(b, b)" }
    equ: { in: [a, b], out: "!(flt(a, b) | flt(b, a))" }
    neu: { in: [a, b], out: "!feq(a, b)" }
    gtu: { in: [a, b], out: "!fle(a, b)" }
    geu: { in: [a, b], out: "!flt(a, b)" }
    ltu: { in: [a, b], out: "!fle(b, a)" }
    leu: { in: [a, b], out: "!flt(b, a)" }
    uord: { in: [a, b], out: "!(feq(a, a) & feq(b, b))" }

# Conversions within 32 bits
- endings: { "": 32 }
  operations:
    cif: { in: [a], out: "int_to_float(sext(a, port_bits(a)), 32)" }
    cifu: { in: [a], out: "uint_to_float(a, 32)" }
    cfi: { in: [a], out: "float_to_int(a, 32)" }
    cfiu: { in: [a], out: "float_to_uint(a, 32)" }

# Conversions to or from 64 bits
- endings: { "": 64 }
  operations:
    cfd: { in: [a], out: "float_to_float(u32(a), 64)" }
    cdf: { in: [a], out: "float_to_float(a, 32)" }
    cid: { in: [a], out: "int_to_float(u32(a), 64)" }
    cidu: { in: [a], out: "uint_to_float(u32(a), 64)" }
    cdi: { in: [a], out: "float_to_int(a, 32)" }
    cdiu: { in: [a], out: "float_to_uint(a, 32)" }
    clf: { in: [a], out: "int_to_float(a, 32)" }
    clfu: { in: [a], out: "uint_to_float(a, 32)" }
    cfl: { in: [a], out: "float_to_int(u32(a), 64)" }
    cflu: { in: [a], out: "float_to_uint(u32(a), 64)" }
    cld: { in: [a], out: "int_to_float(a, 64)" }
    cldu: { in: [a], out: "uint_to_float(a, 64)" }
    cdl: { in: [a], out: "float_to_int(a, 64)" }
    cdlu: { in: [a], out: "float_to_uint(a, 64)" }

# Control, input, output and counters
- endings: { "": 32 }
  operations:
    jump: { in: [a], do: 'jump(a)' }
    call: { in: [a], do: 'call(a)' }
    jumpr: { in: [a], do: 'jump(pc() + sext(a, port_bits(a)))' }
    callr: { in: [a], do: 'call(pc() + sext(a, port_bits(a)))' }
    calla: { in: [a, b], do: 'call(a + b)' }
    bnz: { in: [a, b], do: 'if a { jump(b) }' }
    bnzr: { in: [a, b], do: 'if a { jump(pc() + sext(b, port_bits(b))) }' }
    bnz1: { in: [a, b], do: 'if a & 1 { jump(b) }' }
    bz1: { in: [a, b], do: 'if ~a & 1 { jump(b) }' }
    beq: { in: [a, b, c], do: 'if a == b { jump(c) }' }
    bne: { in: [a, b, c], do: 'if a != b { jump(c) }' }
    bgt: { in: [a, b, c], do: 'if a > b { jump(c) }' }
    bge: { in: [a, b, c], do: 'if a >= b { jump(c) }' }
    blt: { in: [a, b, c], do: 'if a < b { jump(c) }' }
    ble: { in: [a, b, c], do: 'if a <= b { jump(c) }' }
    bgtu: { in: [a, b, c], do: 'if gtu(a, b) { jump(c) }' }
    bgeu: { in: [a, b, c], do: 'if geu(a, b) { jump(c) }' }
    bltu: { in: [a, b, c], do: 'if ltu(a, b) { jump(c) }' }
    bleu: { in: [a, b, c], do: 'if leu(a, b) { jump(c) }' }
    beqr: { in: [a, b, c], do: 'if a == b { jump(pc() + sext(c, port_bits(c))) }' }
    bner: { in: [a, b, c], do: 'if a != b { jump(pc() + sext(c, port_bits(c))) }' }
    bgtr: { in: [a, b, c], do: 'if a > b { jump(pc() + sext(c, port_bits(c))) }' }
    bger: { in: [a, b, c], do: 'if a >= b { jump(pc() + sext(c, port_bits(c))) }' }
    bltr: { in: [a, b, c], do: 'if a < b { jump(pc() + sext(c, port_bits(c))) }' }
    bler: { in: [a, b, c], do: 'if a <= b { jump(pc() + sext(c, port_bits(c))) }' }
    bgtur: { in: [a, b, c], do: 'if gtu(a, b) { jump(pc() + sext(c, port_bits(c))) }' }
    bgeur: { in: [a, b, c], do: 'if geu(a, b) { jump(pc() + sext(c, port_bits(c))) }' }
    bltur: { in: [a, b, c], do: 'if ltu(a, b) { jump(pc() + sext(c, port_bits(c))) }' }
    bleur: { in: [a, b, c], do: 'if leu(a, b) { jump(pc() + sext(c, port_bits(c))) }' }
    apc: { in: [a], out: "pc() + a" }
    hwloop:
      in: [a, b]
      do: |
        if !a || !b { fault("a hardware loop needs a count and a length above zero"); }
        repeat(a, b);
    stdout: { in: [a], do: 'output(a)' }
    stdin: { in: [a], out: "input()" }
    ecc: { in: [a], out: "cycle()" }
    lcc: { in: [a], out: "0" }
