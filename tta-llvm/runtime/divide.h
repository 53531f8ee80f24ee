/* Long division of integers of BITS bits. The divisor is never zero: the caller has checked. */

typedef unsigned _BitInt(BITS) number;
typedef _BitInt(BITS) signed_number;
typedef struct { number quotient, remainder; } division;

/* It takes a lap for each bit of the quotient. */
static inline __attribute__((always_inline)) division divide(number a, number b)
{
    number quotient = 0, half = a >> 1;
    int laps = 1;
    for (; b <= half; b += b)
        laps++;
    for (; laps; laps--, b >>= 1) {
        quotient += quotient;
        if (a >= b) {
            a -= b;
            quotient++;
        }
    }
    return (division){ quotient, a };
}

static number with_sign(signed_number sign, number n) { return sign < 0 ? -n : n; }
static number size(signed_number n) { return with_sign(n, n); }
