/* `double` in software. It travels in the same registers as an integer of its size. */

typedef unsigned long long bits;
#define BITS 64
#define FRACTION 52
#include "soft_float.h"

bits __tta_float64_add(bits a, bits b) { return add(a, b); }
bits __tta_float64_multiply(bits a, bits b) { return multiply(a, b); }
bits __tta_float64_divide(bits a, bits b) { return divide(a, b); }
int __tta_float64_compare(bits a, bits b) { return compare(a, b); }
bits __tta_float64_from_signed(long long n) { return from_integer(n < 0, n < 0 ? -(u64)n : n); }
bits __tta_float64_from_unsigned(u64 n) { return from_integer(0, n); }
u64 __tta_float64_to_integer(bits a) { return to_integer(a); }
bits __tta_float64_from_float32(unsigned a) { return convert(a >> 31, a >> 23 & 255, 255, (u64)a << 41 >> 2); }
bits sqrt(bits a) { return square_root(a); }
bits ldexp(bits a, int places) { return scale(a, places); }
