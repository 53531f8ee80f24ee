# A small machine with a custom unit, for cordic.tta.
name: cordic
buses:
  B0: {}
  B1: {}
  B2: {}
registers:
  RF: { size: 8, reads: 2 }
  BOOL: { size: 2, width: 1, guards: true }
units:
  ALU: { ops: [add, sub, eq, gt] }
  LSU: { ops: [ld32, st32], latency: 2 }
  ROTATOR: { ops: [cordic] }
control: { delay_slots: 2 }
operations:
  # Turns the vector (x, y) by atan(2^-i) towards the angle z, and takes that from z.
  cordic:
    in: [x, y, z, i]
    tables:
      # In 1/65536 of a radian.
      atan: [51472, 30386, 16055, 8150, 4091, 2047, 1024, 512, 256, 128, 64, 32, 16, 8, 4, 2]
    do: |
      let dx = y >> i;
      let dy = x >> i;
      let dz = atan[i];
      if z < 0 { dx = -dx; dy = -dy; dz = -dz; }
    out: [x - dx, y + dy, z - dz]
