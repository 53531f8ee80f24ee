/* Inputs that the optimizer cannot see, and a checksum of results. */
#include <stdint.h>
#include <stdio.h>

static volatile uint32_t seed = 2463534242u;
static uint32_t hash;

static __attribute__((noinline)) uint32_t next(void)
{
    uint32_t x = seed;
    x ^= x << 13;
    x ^= x >> 17;
    return seed = x ^ x << 5;
}

/* Small, large, and near the edges of every width. */
static __attribute__((noinline)) uint64_t tricky(void)
{
    uint32_t shape = next();
    uint64_t bits = (uint64_t)next() << 32;
    bits |= next();
    bits = shape & 64 ? bits >> (shape & 63) : (1ull << (shape & 56) >> 1) + (bits & 3) - 2;
    return shape & 128 ? -bits : bits;
}

static __attribute__((noinline)) void note(uint64_t value) { hash = (hash << 5 | hash >> 27) + (uint32_t)value ^ value >> 32; }

static __attribute__((noinline)) void report(const char *name)
{
    fputs(name, stdout);
    putchar(' ');
    for (int digit = 0; digit < 8; digit++, hash <<= 4)
        putchar("0123456789abcdef"[hash >> 28]);
    putchar('\n');
}

/* Runs its statements on many tricky values `a` and `b` of a type. */
#define CHECK(name, type, ...) \
    for (int lap = 0; lap < 60; lap++) { \
        type a = tricky(), b = tricky(); \
        __VA_ARGS__; \
    } \
    report(name)
