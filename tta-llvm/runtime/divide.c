/* For machines without a divider. */

#define BITS 32
#include "divide.h"

unsigned __tta_divide_unsigned32(unsigned a, unsigned b) { return divide(a, b).quotient; }
unsigned __tta_remainder_unsigned32(unsigned a, unsigned b) { return divide(a, b).remainder; }
unsigned __tta_divide32(int a, int b) { return with_sign(a ^ b, divide(size(a), size(b)).quotient); }
unsigned __tta_remainder32(int a, int b) { return with_sign(a, divide(size(a), size(b)).remainder); }
