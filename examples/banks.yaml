# `wide` with five more memories, each with a load-store unit of its own.
name: banks
buses:
  B0: { immediate: 16 }
  B1: { immediate: 16 }
  B2: { immediate: 16 }
  B3: { immediate: 16 }
  B4: { immediate: 16 }
  B5: { immediate: 16 }
  B6: { immediate: 16 }
  B7: { immediate: 16 }
  B8: { immediate: 16 }
  B9: { immediate: 16 }
registers:
  RF0: { size: 32, reads: 3, writes: 2 }
  RF1: { size: 32, reads: 3, writes: 2 }
  BOOL: { size: 4, width: 1, guards: true }
immediates:
  IU: { size: 2 }
templates:
  limm0: { IU: { B8: 16, B9: 16 } }
units:
  ALU0: &alu { ops: [add, sub, and, ior, xor, eq, ne, gt, gtu, shl, shr, shru, sxqw, sxhw] }
  ALU1: *alu
  ALU2: *alu
  LSU0: &lsu { ops: [ld32, ld16, ldu16, ld8, ldu8, st32, st16, st8], latency: 3 }
  LSU1: *lsu
  BANK1: { ops: [ld32, st32], latency: 3, memory: bank1 }
  BANK2: { ops: [ld32, st32], latency: 3, memory: bank2 }
  BANK3: { ops: [ld32, st32], latency: 3, memory: bank3 }
  BANK4: { ops: [ld32, st32], latency: 3, memory: bank4 }
  BANK5: { ops: [ld32, st32], latency: 3, memory: bank5 }
  MUL0: { ops: [mul], latency: 3 }
  MUL1: { ops: [mul], latency: 3 }
  IO: { ops: [stdout] }
control: { delay_slots: 3 }
memories:
  data: { ids: [0] }
  bank1: { ids: [1], last: 0x7ff }
  bank2: { ids: [2], last: 0x7ff }
  bank3: { ids: [3], last: 0x7ff }
  bank4: { ids: [4], last: 0x7ff }
  bank5: { ids: [5], last: 0x7ff }
