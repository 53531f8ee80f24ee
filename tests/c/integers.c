/* Every integer operation, at every width. */
#include "check.h"

#define WIDTH(name, S, U, bits) \
    static __attribute__((noinline)) void name(void) \
    { \
        CHECK(#name " sums", U, note((U)(a + b)), note((U)(a - b)), note((U)(1u * a * b)), note((U)~(a ^ b & 77)), note((S)a)); \
        CHECK(#name " shifts", U, int n = b % bits; note((U)(a + 0u << n)), note(a >> n), note((S)a >> n), note((S)a >> bits - 3)); \
        CHECK(#name " order", U, note(a < b), note(a >= b), note((S)a < (S)b), note((S)a <= (S)b), note(a == b), note((S)a < 0)); \
        CHECK(#name " limits", U, note(a < b ? a : b), note((S)a > (S)b ? a : b), note((S)a < 0 ? (U)-a : a), note(a > b ? a - b : 0)); \
        CHECK(#name " division", U, if (b && (S)b != -1) note(a / b), note(a % b), note((S)a / (S)b), note((S)a % (S)b)); \
        CHECK(#name " constants", U, note(a / 7), note(a % 10), note((S)a / -3), note((S)a % 16), note((S)b / 100), note((U)(b * 45u))); \
        CHECK(#name " rotations", U, int n = b % bits; note((U)(a + 0u << n | a >> (bits - n) % bits)), note((U)(a >> 3 | b + 0u << bits - 3))); \
    }

WIDTH(byte, int8_t, uint8_t, 8)
WIDTH(half, int16_t, uint16_t, 16)
WIDTH(word, int32_t, uint32_t, 32)
WIDTH(pair, int64_t, uint64_t, 64)
WIDTH(odd, _BitInt(13), unsigned _BitInt(13), 13)
WIDTH(longer, _BitInt(41), unsigned _BitInt(41), 41)

int main(void)
{
    byte(), half(), word(), pair(), odd(), longer();
    CHECK("widening", int32_t, note((int64_t)a * b), note((uint64_t)(uint32_t)a * (uint32_t)b), note((int64_t)a * b >> 15));
    CHECK("wide", uint64_t, unsigned _BitInt(128) x = (unsigned _BitInt(128))a << 60 | b, y = x * x + 1;
          note(y >> 64), note(y >> (b & 127)), note(x << (a & 127) >> 50), note(x < y), note((_BitInt(128))y >> 100);
          if (lap < 8) note(y / (x | 1)), note((_BitInt(128))y % (_BitInt(128))(x | 1) >> 20));
    return 0;
}
