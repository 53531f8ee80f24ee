# Three buses, 16 registers and long immediates.
name: small
buses:
  B0: { immediate: 12 }
  B1: { immediate: 12 }
  B2: { immediate: 8 }
registers:
  RF: { size: 16, reads: 2, writes: 1 }
  BOOL: { size: 2, width: 1, guards: true }
immediates:
  IU: { size: 1 }
templates:
  limm0: { IU: { B1: 16, B2: 16 } } # a 32-bit constant takes the slots of B1 and B2
units:
  ALU: { ops: [add, sub, and, ior, xor, eq, ne, gt, gtu, shl, shr, shru, sxqw, sxhw] }
  LSU: { ops: [ld32, ld16, ldu16, ld8, ldu8, st32, st16, st8], latency: 3 }
  MUL: { ops: [mul], latency: 3 }
  IO: { ops: [stdout] }
control: { delay_slots: 3 }
