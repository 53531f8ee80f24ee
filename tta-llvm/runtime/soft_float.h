/* IEEE 754 arithmetic on the bits of a float, rounding to nearest and ties to even.
 * The file that includes this defines the type `bits`, BITS and FRACTION.
 *
 * A significand is worked on with its leading one at bit TOP, which leaves room for a carry above
 * and for the bits that decide the rounding below. */

typedef unsigned long long u64;

#define ONE ((bits)1)
#define SIGN (ONE << (BITS - 1))
#define HIDDEN (ONE << FRACTION)
#define INFINITE (SIGN - HIDDEN)
#define QUIET (HIDDEN >> 1)
#define NOT_A_NUMBER (INFINITE | QUIET)
#define LAST_EXPONENT ((int)(INFINITE >> FRACTION))
#define BIAS (LAST_EXPONENT >> 1)
#define TOP (BITS - 2)
#define EXTRA (TOP - FRACTION)

/* Shifts right, and keeps in the lowest bit whether anything was lost. */
static inline bits shift_sticky(bits x, int amount)
{
    if (amount >= BITS)
        return x != 0;
    bits kept = x >> amount;
    return kept | (kept << amount != x);
}

/* The float nearest to significand * 2^(exponent - BIAS - TOP). */
static __attribute__((noinline)) bits pack(int is_negative, int exponent, bits significand)
{
    bits sign = is_negative ? SIGN : 0;
    if (!significand)
        return sign;
    if (significand & SIGN) {
        significand = significand >> 1 | (significand & 1);
        exponent++;
    }
    for (; significand < ONE << (TOP - 7); exponent -= 8)
        significand <<= 8;
    for (; significand < ONE << TOP; exponent--)
        significand += significand;
    if (exponent >= LAST_EXPONENT)
        return sign | INFINITE;
    if (exponent < 1) {
        significand = shift_sticky(significand, 1 - exponent);
        exponent = 1;
    }
    significand += (ONE << (EXTRA - 1)) - 1 + (significand >> EXTRA & 1);
    /* The leading one, and a carry out of rounding, go into the exponent. */
    return sign | (((bits)(exponent - 1) << FRACTION) + (significand >> EXTRA));
}

typedef struct {
    int exponent;
    bits significand;
} parts;

/* `size` is finite and not zero. */
static inline parts unpack(bits size)
{
    parts p = { size >> FRACTION, (size & (HIDDEN - 1)) << EXTRA };
    if (p.exponent)
        p.significand |= ONE << TOP;
    else
        for (p.exponent = 1; p.significand < ONE << TOP; p.exponent--)
            p.significand += p.significand;
    return p;
}

static inline bits add(bits a, bits b)
{
    if ((a & ~SIGN) < (b & ~SIGN)) {
        bits larger = b;
        b = a;
        a = larger;
    }
    bits a_size = a & ~SIGN, b_size = b & ~SIGN;
    if (a_size >= INFINITE)
        return a_size > INFINITE ? a | QUIET : (a ^ b) == SIGN ? NOT_A_NUMBER : a;
    if (!b_size)
        return a_size ? a : a & b;
    if ((a ^ b) == SIGN)
        return 0;
    parts x = unpack(a_size), y = unpack(b_size);
    bits addend = shift_sticky(y.significand, x.exponent - y.exponent);
    return pack(a >= SIGN, x.exponent, (a ^ b) & SIGN ? x.significand - addend : x.significand + addend);
}

/* The high half of a product, with a lowest bit that tells whether the low half has anything. */
static inline bits high_product(bits a, bits b)
{
    unsigned _BitInt(2 * BITS) product = (unsigned _BitInt(2 * BITS))a * b;
    return (bits)(product >> BITS) | ((bits)product != 0);
}

static inline bits multiply(bits a, bits b)
{
    bits sign = (a ^ b) & SIGN, a_size = a & ~SIGN, b_size = b & ~SIGN;
    if (a_size >= INFINITE || b_size >= INFINITE)
        return a_size > INFINITE || b_size > INFINITE || !a_size || !b_size ? NOT_A_NUMBER : sign | INFINITE;
    if (!a_size || !b_size)
        return sign;
    parts x = unpack(a_size), y = unpack(b_size);
    return pack(sign != 0, x.exponent + y.exponent - BIAS, high_product(x.significand << 1, y.significand << 1));
}

static inline bits divide(bits a, bits b)
{
    bits sign = (a ^ b) & SIGN, a_size = a & ~SIGN, b_size = b & ~SIGN;
    if (a_size > INFINITE || b_size > INFINITE || (a_size == b_size && (!a_size || a_size == INFINITE)))
        return NOT_A_NUMBER;
    if (a_size == INFINITE || !b_size)
        return sign | INFINITE;
    if (b_size == INFINITE || !a_size)
        return sign;
    parts x = unpack(a_size), y = unpack(b_size);
    bits quotient = 0, rest = x.significand;
    for (int lap = 0; lap < FRACTION + 4; lap++, rest += rest) {
        quotient += quotient;
        if (rest >= y.significand) {
            rest -= y.significand;
            quotient++;
        }
    }
    return pack(sign != 0, x.exponent - y.exponent + BIAS, quotient << (EXTRA - 3) | (rest != 0));
}

/* A bit of the root at a time, from two bits of the significand. */
static inline bits square_root(bits a)
{
    if (!(a & ~SIGN) || a == INFINITE)
        return a;
    if (a > INFINITE)
        return NOT_A_NUMBER;
    parts x = unpack(a);
    int exponent = x.exponent - BIAS;
    bits root = 0, rest = 0, source = exponent & 1 ? x.significand << 1 : x.significand;
    for (int lap = 0; lap < FRACTION + 3; lap++, source <<= 2) {
        rest = rest << 2 | source >> (BITS - 2);
        root += root;
        if (rest > root + root) {
            rest -= root + root + 1;
            root++;
        }
    }
    return pack(0, (exponent >> 1) + BIAS, root << (EXTRA - 2) | (rest != 0));
}

/* -1, 0 or 1, and 2 where there is no order. */
static inline int compare(bits a, bits b)
{
    if ((a & ~SIGN) > INFINITE || (b & ~SIGN) > INFINITE)
        return 2;
    if (a == b || !((a | b) & ~SIGN))
        return 0;
    return (a < b) != ((a | b) >= SIGN) ? -1 : 1;
}

static inline bits from_integer(int is_negative, u64 size)
{
    int exponent = BIAS + TOP;
    for (; size > (bits)-1; exponent++)
        size = size >> 1 | (size & 1);
    return pack(is_negative, exponent, size);
}

/* Signed or unsigned, as the caller reads it. What is out of range has no defined result. */
static inline u64 to_integer(bits a)
{
    int places = (int)((a & ~SIGN) >> FRACTION) - BIAS;
    if (places < 0 || places > 63)
        return 0;
    u64 size = (u64)(a << (BITS - 1 - FRACTION) | SIGN) << (64 - BITS) >> (63 - places);
    return a & SIGN ? -size : size;
}

static inline bits scale(bits a, int places)
{
    if (!(a & ~SIGN) || (a & ~SIGN) >= INFINITE)
        return a;
    parts x = unpack(a & ~SIGN);
    return pack(a >= SIGN, x.exponent + (places > 9999 ? 9999 : places < -9999 ? -9999 : places), x.significand);
}

/* From the other format, whose significand has its leading one at bit 62, if it has one. */
static inline bits convert(int is_negative, int exponent, int last_exponent, u64 fraction)
{
    if (exponent == last_exponent)
        return (is_negative ? SIGN : 0) | (fraction ? NOT_A_NUMBER : INFINITE);
    u64 significand = exponent ? fraction | 1ull << 62 : fraction << 1;
    bits kept = significand >> (64 - BITS);
    return pack(is_negative, exponent - (last_exponent >> 1) + BIAS, kept | ((u64)kept << (64 - BITS) != significand));
}
