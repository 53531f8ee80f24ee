/* `float` in software. It travels in the same registers as an integer of its size. */

typedef unsigned bits;
#define BITS 32
#define FRACTION 23
#include "soft_float.h"

bits __tta_float32_add(bits a, bits b) { return add(a, b); }
bits __tta_float32_multiply(bits a, bits b) { return multiply(a, b); }
bits __tta_float32_divide(bits a, bits b) { return divide(a, b); }
int __tta_float32_compare(bits a, bits b) { return compare(a, b); }
bits __tta_float32_from_signed(long long n) { return from_integer(n < 0, n < 0 ? -(u64)n : n); }
bits __tta_float32_from_unsigned(u64 n) { return from_integer(0, n); }
u64 __tta_float32_to_integer(bits a) { return to_integer(a); }
bits __tta_float32_from_float64(u64 a) { return convert(a >> 63, a >> 52 & 2047, 2047, a << 12 >> 2); }
bits sqrtf(bits a) { return square_root(a); }
bits ldexpf(bits a, int places) { return scale(a, places); }
