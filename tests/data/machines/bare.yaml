# Next to nothing: five registers, no multiplier, a one-bit shift, and big-endian words alone.
byte_order: big
buses:
  B0: {}
registers:
  RF: { size: 5 }
  BOOL: { size: 1, width: 1, guards: true }
units:
  ALU: { ops: [sub, and, xor, gt, shr1_32] }
  AGU: { ops: [add] }
  LSU: { ops: [ldw, stw], latency: 2 }
  IO: { ops: [stdout] }
control: { delay_slots: 1 }
