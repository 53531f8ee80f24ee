/* Division of more than 32 bits. */

#define BITS 64
#include "divide.h"

typedef unsigned long long u64;

u64 __tta_divide_unsigned64(u64 a, u64 b) { return divide(a, b).quotient; }
u64 __tta_remainder_unsigned64(u64 a, u64 b) { return divide(a, b).remainder; }
u64 __tta_divide64(long long a, long long b) { return with_sign(a ^ b, __tta_divide_unsigned64(size(a), size(b))); }
u64 __tta_remainder64(long long a, long long b) { return with_sign(a, __tta_remainder_unsigned64(size(a), size(b))); }

static void negate_if(int test, unsigned *words, int count)
{
    for (int i = 0, carry = 1; test && i < count; i++) {
        words[i] = ~words[i] + carry;
        carry &= words[i] == 0;
    }
}

static unsigned shift_in(unsigned bit, unsigned *words, int count)
{
    for (int i = 0; i < count; i++) {
        unsigned out = words[i] >> 31;
        words[i] = words[i] << 1 | bit;
        bit = out;
    }
    return bit;
}

/* Three numbers of `count` words, each lowest first: a dividend that becomes the quotient, a
 * divisor, and room for the remainder. */
void __tta_divide_words(unsigned *a, int count, int is_signed)
{
    unsigned *b = a + count, *rest = b + count;
    int a_sign = is_signed && (int)b[-1] < 0, b_sign = is_signed && (int)rest[-1] < 0;
    negate_if(a_sign, a, count);
    negate_if(b_sign, b, count);
    for (int i = 0; i < count; i++)
        rest[i] = 0;
    for (int lap = 0; lap < 32 * count; lap++) {
        int overflowed = shift_in(shift_in(0, a, count), rest, count), top = count - 1;
        while (top > 0 && rest[top] == b[top])
            top--;
        if (!overflowed && rest[top] < b[top])
            continue;
        a[0] |= 1;
        for (int i = 0, borrow = 0; i < count; i++) {
            u64 difference = (u64)rest[i] - b[i] - borrow;
            rest[i] = difference;
            borrow = difference >> 63;
        }
    }
    negate_if(a_sign != b_sign, a, count);
    negate_if(a_sign, rest, count);
}
