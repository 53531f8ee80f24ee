# Two clusters of three buses each, joined by a seventh.
name: clustered
buses:
  B0: { immediate: 12 }
  B1: { immediate: 12 }
  B2: { immediate: 12 }
  B3: { immediate: 12 }
  B4: { immediate: 12 }
  B5: { immediate: 12 }
  B6: { immediate: 12 }
registers:
  RFA: { size: 16, reads: 2, writes: 1 }
  RFB: { size: 16, reads: 2, writes: 1 }
  BOOL: { size: 2, width: 1, guards: true }
immediates:
  IU: { size: 2 }
templates:
  limm0: { IU: { B2: 16, B5: 16 } }
units:
  ALU0: &alu { ops: [add, sub, and, ior, xor, eq, ne, gt, gtu, shl, shr, shru, sxqw, sxhw] }
  LSU: { ops: [ld32, ld16, ldu16, ld8, ldu8, st32, st16, st8], latency: 3 }
  ALU1: *alu
  MUL: { ops: [mul], latency: 3 }
  IO: { ops: [stdout] }
control: { delay_slots: 3 }
sockets: # a port that is not listed reaches every bus
  RFA: [B0, B1, B2, B6]
  ALU0: [B0, B1, B2, B6]
  LSU: [B0, B1, B2, B6]
  RFB: [B3, B4, B5, B6]
  ALU1: [B3, B4, B5, B6]
  MUL: [B3, B4, B5, B6]
  IO: [B0, B6]
  gcu: [B0, B3, B6]
