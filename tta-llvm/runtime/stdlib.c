#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

typedef unsigned long long u64;
typedef int (*order)(const void *, const void *);

int abs(int n) { return n < 0 ? -n : n; }
long labs(long n) { return abs(n); }
long long llabs(long long n) { return n < 0 ? -n : n; }
div_t div(int a, int b) { return (div_t){ a / b, a % b }; }
ldiv_t ldiv(long a, long b) { return (ldiv_t){ a / b, a % b }; }

static u64 seed = 1;

void srand(unsigned start) { seed = start; }

/* Knuth's 64-bit linear congruence. */
int rand(void)
{
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return seed >> 33;
}

static unsigned digit(int c) { return isdigit(c) ? c - '0' : isalpha(c) ? tolower(c) - 'a' + 10 : 99; }

/* `largest` is all ones for an unsigned type. */
static u64 parse(const char *text, char **end, unsigned base, u64 largest, int is_signed)
{
    const char *at = text;
    while (isspace(*at))
        at++;
    int is_negative = *at == '-', overflows = 0;
    at += *at == '-' || *at == '+';
    if ((base == 0 || base == 16) && at[0] == '0' && tolower(at[1]) == 'x' && isxdigit(at[2])) {
        base = 16;
        at += 2;
    } else if (base == 0) {
        base = *at == '0' ? 8 : 10;
    }
    u64 size = 0, limit = largest + (is_signed && is_negative);
    for (; digit(*at) < base; text = ++at)
        overflows |= __builtin_mul_overflow(size, base, &size) | __builtin_add_overflow(size, digit(*at), &size);
    if (end)
        *end = (char *)text;
    if (overflows || size > limit) {
        errno = ERANGE;
        return limit;
    }
    return is_negative ? -size : size;
}

long strtol(const char *text, char **end, int base) { return parse(text, end, base, LONG_MAX, 1); }
unsigned long strtoul(const char *text, char **end, int base) { return parse(text, end, base, ULONG_MAX, 0); }
long long strtoll(const char *text, char **end, int base) { return parse(text, end, base, LLONG_MAX, 1); }
u64 strtoull(const char *text, char **end, int base) { return parse(text, end, base, ULLONG_MAX, 0); }
int atoi(const char *text) { return strtol(text, NULL, 10); }
long atol(const char *text) { return strtol(text, NULL, 10); }
long long atoll(const char *text) { return strtoll(text, NULL, 10); }

static void swap(char *a, char *b, size_t size)
{
    if (((size_t)a | (size_t)b | size) & 3)
        for (char *end = a + size, byte; a != end; a++, b++)
            byte = *a, *a = *b, *b = byte;
    else
        for (unsigned *x = (unsigned *)a, *y = (unsigned *)b, word; (char *)x != a + size; x++, y++)
            word = *x, *x = *y, *y = word;
}

/* `parent` and `end` are offsets in bytes. */
static void sift(char *base, size_t parent, size_t end, size_t size, order compare)
{
    for (size_t child; (child = parent + parent + size) < end; parent = child) {
        if (child + size < end && compare(base + child, base + child + size) < 0)
            child += size;
        if (compare(base + parent, base + child) >= 0)
            return;
        swap(base + parent, base + child, size);
    }
}

/* Heapsort, which needs no stack and has no bad inputs. */
void qsort(void *array, size_t count, size_t size, order compare)
{
    char *base = array;
    size_t end = count * size;
    for (size_t parent = count / 2 * size; parent;)
        sift(base, parent -= size, end, size, compare);
    while (end > size) {
        swap(base, base + (end -= size), size);
        sift(base, 0, end, size, compare);
    }
}

void *bsearch(const void *key, const void *array, size_t count, size_t size, order compare)
{
    for (const char *base = array; count;) {
        const char *middle = base + count / 2 * size;
        int side = compare(key, middle);
        if (!side)
            return (void *)middle;
        base = side > 0 ? middle + size : base;
        count = (count - (side > 0)) / 2;
    }
    return NULL;
}
