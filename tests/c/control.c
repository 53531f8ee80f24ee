/* Switches, function pointers, recursion, variable arguments and variable-length arrays. */
#include <stdarg.h>
#include <stdlib.h>

#include "check.h"

#define CALLED __attribute__((noinline))

CALLED int dense(unsigned char c)
{
    switch (c & 15) {
    case 0: note(1);
    case 1: return next() & 7;
    case 2 ... 5: return c;
    case 7: note(c); break;
    case 15: return -c;
    }
    return 99;
}

CALLED void sparse(long long n)
{
    switch ((int)n) {
    case -2147483647 - 1: note(1); break;
    case -1: next(); break;
    case 127: note(3); break;
    case 2147483647: note(next());
    }
    switch (n) {
    case -2: next(); break;
    case 1ll << 55: note(6);
    }
}

CALLED int threaded(const char *code)
{
    static void *const steps[] = { &&stop, &&add, &&shift };
    int total = 1;
    goto *steps[*code++ - '0'];
add:
    total += 3;
    goto *steps[*code++ - '0'];
shift:
    total <<= 1;
    goto *steps[*code++ - '0'];
stop:
    return total;
}

static int ackermann(int m, int n) { return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1); }
static long long sum(long long a, long long b, long long c) { return a + b + c; }
static long long mixed(long long a, long long b, long long c) { return a ^ b - c; }
long long (*volatile rules[])(long long, long long, long long) = { sum, mixed };

typedef struct { char a; long long b; } pair;
typedef struct { int a[30]; } large;

static void take(const char *kinds, va_list arguments)
{
    for (; *kinds; kinds++)
        note(*kinds == 'i' ? va_arg(arguments, int) : *kinds == 'l' ? va_arg(arguments, long long)
             : *kinds == 'p' ? va_arg(arguments, pair).b : *kinds == 'L' ? va_arg(arguments, large).a[29] : *va_arg(arguments, char *));
}

CALLED void take_twice(const char *kinds, ...)
{
    va_list first, second;
    va_start(first, kinds);
    va_copy(second, first);
    take(kinds, first);
    take(kinds, second);
}
void (*volatile variadic)(const char *, ...) = take_twice;

CALLED int triangle(int n)
{
    int rows[n + 1][n + 1], *extra = alloca(n + 4);
    *extra = n;
    for (int i = 0; i <= n; i++)
        for (int j = 0; j <= i; j++)
            rows[i][j] = j && j < i ? rows[i - 1][j - 1] + rows[i - 1][j] : 1;
    return (n ? triangle(n - 1) : 0) + rows[n][n / 2] + *(volatile int *)extra;
}

static int started;
__attribute__((constructor(200))) static void later(void) { started = started * 10 + next() % 7; }
__attribute__((constructor(150))) static void sooner(void) { started = next() % 5 + 1; }
__attribute__((weak)) void optional(void);

CALLED void leave(int depth)
{
    if (!depth)
        report("leaving"), exit(0);
    leave(depth - 1);
    note(depth);
}

int main(int count, char **arguments)
{
    note(started), note(!optional), note(!arguments[count]);
    report("start");
    CHECK("switches", uint64_t, note(dense(a)), sparse(b));
    note(threaded("1212210")), note(ackermann(2, next() % 4));
    CHECK("pointers", int64_t, note(rules[a & 1](a >> 2, b >> 2, 7)));
    CHECK("arguments", int64_t, take_twice("ilsip", (char)a, b, "x", 4, (pair){ 1, a }), take_twice(""), variadic("iLl", 1, (large){ .a[29] = b }, a));
    note(triangle(next() % 4 + 5));
    /* Together these would not fit, so each must be given back. */
    for (int lap = 0; lap < 300; lap++) {
        volatile char scratch[next() % 4 + 5000];
        note(scratch[lap] = lap);
    }
    report("arrays");
    leave(3);
    return 1;
}
