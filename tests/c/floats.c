/* IEEE arithmetic, bit for bit, with zeros, subnormals, infinities and ties. */
#include <math.h>
#include <string.h>

#include "check.h"

#define FORMAT(T, U, fraction, ending) \
    static __attribute__((noinline)) T some_##T(void) \
    { \
        int shape = next() & 7, last = (U)-1 >> (fraction + 1); \
        U exponent = shape == 0 ? next() & 1 : shape == 1 ? last - (next() & 1) : shape == 2 ? next() & last : last / 2 - 8 + (next() & 31); \
        U sign = next() & 1, bits = (sign * (last + 1) | exponent) << fraction | (U)tricky() & ((U)1 << fraction) - 1; \
        T value; \
        memcpy(&value, &bits, sizeof value); \
        return value; \
    } \
    static __attribute__((noinline)) void note_##T(T value) \
    { \
        U bits; \
        memcpy(&bits, &value, sizeof bits); \
        note(isnan(value) ? 1 : bits); \
    } \
    static void test_##T(void) \
    { \
        EACH(T, "arithmetic", note_##T(x + y), note_##T(x - y), note_##T(x * y), note_##T(x / y), note_##T(-x), note_##T(x - x)); \
        EACH(T, "order", note(x < y), note(x <= y), note(x == y), note(x != x), note(!(x > y)), note(__builtin_islessgreater(x, y))); \
        EACH(T, "classes", note(!isinf(x)), note(!isnormal(x)), note(!isfinite(y)), note(!signbit(y)), note_##T(copysign##ending(x, y))); \
        EACH(T, "from integers", note_##T(a), note_##T((int64_t)a), note_##T((int)b), note_##T((unsigned)b), note_##T((signed char)b)); \
        EACH(T, "to integers", if (fabs(x) < 2e9) note((int)x); if (y >= 0 && y < 1e19) note((uint64_t)y); if (fabs(y) < 9e18) note((int64_t)y)); \
        EACH(T, "between", note_float(x), note_double(y)); \
        EACH(T, "exact", note_##T(sqrt##ending(x)), note_##T(floor##ending(y)), note_##T(ceil##ending(x)), note_##T(round##ending(y)), \
             note_##T(rint##ending(x)), note_##T(ldexp##ending(x, (int8_t)a))); \
    }

#ifndef LAPS
#define LAPS 1
#endif
#define EACH(T, name, ...) CHECK(#T " " name, uint64_t, for (int i = 0; i < LAPS; i++, a = tricky(), b = tricky()) { T x = some_##T(), y = some_##T(); __VA_ARGS__; })

static void note_float(float), note_double(double);
FORMAT(float, uint32_t, 23, f)
FORMAT(double, uint64_t, 52, )

int main(void)
{
    test_float();
    test_double();
    return 0;
}
