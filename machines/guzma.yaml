# Three buses, in the notation of the TTA literature: the last operand is the trigger.
name: guzma
buses:
  B0: { immediate: 32 }
  B1: { immediate: 32 }
  B2: { immediate: 32 }
registers:
  r: { size: 16, reads: 3, writes: 2 }
  b: { size: 2, width: 1, guards: true }
units:
  ALU:
    ops: [add, sub, and, ior, xor, eq, ne, gt, gtu, shl, shr, shru, sxqw, sxhw]
    trigger: last
    ports: &ports { o: in, t: trigger, r: out }
  LSU:
    ops: [ld, ld32, ld16, ldu16, ld8, ldu8, st32, st16, st8]
    latency: 3
    trigger: last
    ports: *ports
  MUL: { ops: [mul], latency: 3, trigger: last, ports: *ports }
  IO: { ops: [stdout], ports: { t: trigger } }
control: { delay_slots: 1 }
operations:
  ld: { in: [base, offset], out: "load_le(base + offset, 1)" }
