# Fused operations, a divider, floats, indexed and signed-only loads, and branches in place of guards.
buses:
  B0: { immediate: 32 }
  B1: { immediate: 8 }
  B2: { immediate: 8 }
registers:
  RF: { size: 24, reads: 3, writes: 2 }
units:
  ALU: { ops: [add, sub, addsub, and, andn, ior, xor, eq, ge, ltu, shl, shr, shru, rotr, shl2add, min, maxu, abs, select, lmbd] }
  MUL: { ops: [mac, mulhi], latency: 2 }
  DIV: { ops: [divu], latency: 9 }
  FPU: { ops: [addf, mulf, macf, divf, sqrtf, gtf, eqf, cif, cfi], latency: 4 }
  LSU: { ops: [ald8, ald16, ald32, ast8, ast16, ast32], latency: 2 }
  IO: { ops: [stdout, stdin] }
control: { delay_slots: 2, ops: [jump, call, beq, bne, bgt, bgeu] }
