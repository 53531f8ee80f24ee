/* What becomes an intrinsic. */
#include "check.h"

#define OVERFLOWS(T) \
    CHECK("overflow " #T, T, T r; note(__builtin_add_overflow(a, b, &r)); note(r); note(__builtin_sub_overflow(a, b, &r)); note(r); \
          note(__builtin_mul_overflow(a, b, &r)); note(r))

#define CLAMP(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))

int main(void)
{
    OVERFLOWS(int8_t);
    OVERFLOWS(uint16_t);
    OVERFLOWS(int32_t);
    OVERFLOWS(uint32_t);
    OVERFLOWS(int64_t);
    OVERFLOWS(uint64_t);
    CHECK("mixed overflow", uint32_t, int r; note(__builtin_add_overflow(a, (int)b, &r)); note(__builtin_mul_overflow((int)a, b, &r)); note(r));
    CHECK("saturation 16", int16_t, note(CLAMP(a + b, -32768, 32767)), note(CLAMP(a - b, -32768, 32767)));
    CHECK("saturation 32", int32_t, note(__builtin_elementwise_add_sat(a, b)), note(__builtin_elementwise_sub_sat(a, b)));
    CHECK("saturation 64", uint64_t, note(__builtin_elementwise_add_sat(a, b)), note(__builtin_elementwise_sub_sat(a, b)));
    CHECK("counts 32", uint32_t, note(__builtin_popcount(a)), note(a ? __builtin_clz(a) : 32), note(b ? __builtin_ctz(b) : 32), note(__builtin_ffs(a)));
    CHECK("counts 64", uint64_t, note(__builtin_popcountll(a)), note(a ? __builtin_clzll(a) : 64), note(b ? __builtin_ctzll(b) : 64));
    CHECK("parity", uint32_t, note(__builtin_parity(a)), note(__builtin_clrsb(b)));
    CHECK("bytes", uint64_t, note(__builtin_bswap16(a)), note(__builtin_bswap32(a)), note(__builtin_bswap64(b)));
    CHECK("bits", uint64_t, note(__builtin_bitreverse8(a)), note(__builtin_bitreverse32(a)), note(__builtin_bitreverse64(b)));
    CHECK("funnels", uint32_t, note(__builtin_rotateright32(a, b)), note(__builtin_rotateleft16(a, b)), note(b & 31 ? a << (b & 31) | ~b >> 32 - (b & 31) : a));
    CHECK("three ways", int32_t, note((a > b) - (a < b)), note(((unsigned)a > b) - ((unsigned)a < b)));
    CHECK("closed forms", uint16_t, unsigned sum = 0; for (unsigned i = 0; i < a; i++) sum += i * i; note(sum));
    return 0;
}
