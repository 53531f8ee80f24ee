# Four buses and two ALUs, but only 8 registers.
name: starved
buses:
  B0: { immediate: 32 }
  B1: { immediate: 32 }
  B2: { immediate: 32 }
  B3: { immediate: 32 }
registers:
  RF: { size: 8, reads: 2, writes: 1 }
  BOOL: { size: 2, width: 1, guards: true }
units:
  ALU0: &alu { ops: [add, sub, and, ior, xor, eq, ne, gt, gtu, shl, shr, shru, sxqw, sxhw] }
  ALU1: *alu
  LSU: { ops: [ld32, ld16, ldu16, ld8, ldu8, st32, st16, st8], latency: 3 }
  MUL: { ops: [mul], latency: 3 }
  IO: { ops: [stdout] }
control: { delay_slots: 3 }
