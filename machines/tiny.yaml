# One bus and 16 registers: every move takes a cycle.
name: tiny
buses:
  B0: { immediate: 32 }
registers:
  RF: { size: 16 }
  BOOL: { size: 2, width: 1, guards: true }
units:
  ALU: { ops: [add, sub, and, ior, xor, eq, ne, gt, gtu, shl, shr, shru, sxqw, sxhw] }
  LSU: { ops: [ld32, ld16, ldu16, ld8, ldu8, st32, st16, st8], latency: 3 }
  MUL: { ops: [mul], latency: 3 }
  IO: { ops: [stdout] }
control: { delay_slots: 3 }
