/* The `sum` workload with each bank in a memory of its own. Run it with `-m examples/banks.yaml`. */
#include <stdio.h>

#define LENGTH 256
#define PASSES 32
#define IN(id) __attribute__((address_space(id)))

static IN(1) unsigned a[LENGTH];
static IN(2) unsigned b[LENGTH];
static IN(3) unsigned c[LENGTH];
static IN(4) unsigned d[LENGTH];
static IN(5) unsigned e[LENGTH];

static volatile unsigned seed = 0x6b8f23d5u;

/* A pointer's type names its memory, so what works on any bank is a macro. */
#define FILL(bank) \
    for (int i = 0; i < LENGTH; i++) { \
        state ^= state << 13; \
        state ^= state >> 17; \
        bank[i] = state ^= state << 5; \
    }

#define FORK(a, b, c, d, e) \
    for (int i = 0; i < LENGTH; i += 2) { \
        unsigned common = a[i] + a[i + 1] + b[i] + b[i + 1]; \
        unsigned left = common + c[i] + d[i] + d[i + 1]; \
        unsigned right = common + c[i + 1] + e[i] + e[i + 1]; \
        d[i] = left; \
        e[i + 1] = right; \
    }

static unsigned sum(void)
{
    unsigned total = 0;
    for (int i = 0; i < LENGTH; i += 2)
        total += a[i] + b[i] + c[i] + d[i] + e[i] + a[i + 1] + b[i + 1] + c[i + 1] + d[i + 1] + e[i + 1];
    return total;
}

int main(void)
{
    unsigned state = seed, hash = 0;
    FILL(a) FILL(b) FILL(c) FILL(d) FILL(e)
    for (int pass = 0; pass < PASSES; pass++) {
        if (pass & 1)
            FORK(e, d, c, b, a)
        else
            FORK(a, b, c, d, e)
        hash += sum();
        hash += hash << 10;
        hash ^= hash >> 6;
    }
    for (int shift = 28; shift >= 0; shift -= 4)
        putchar("0123456789abcdef"[hash >> shift & 15]);
    putchar('\n');
    return 0;
}
