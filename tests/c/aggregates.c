/* Structs and unions by value, bit-fields, packing, and initializers with addresses. */
#include <stddef.h>
#include <string.h>

#include "check.h"

#define CALLED __attribute__((noinline))

typedef struct { char a; } tiny;
typedef struct { short a; char b; } small;
typedef struct { int a; long long b; char c[3]; } medium;
typedef struct { int a[40]; char b; } large;
typedef union { int number; const char *text; long long wide; } any;
struct fields { unsigned a : 3; int b : 17; unsigned long long c : 40; signed char d : 2; _Bool e : 1; };
struct __attribute__((packed)) packed { char a; int b; short c; long long d; unsigned e : 27, f : 19; };

CALLED tiny bump_tiny(tiny s) { return s.a++, s; }
CALLED small bump_small(small s) { return s.a++, s.b--, s; }
CALLED medium bump_medium(int pad, medium s) { return s.b += s.a + pad, s.c[2] ^= 1, s; }
CALLED large bump_large(large s, int at) { return s.a[at] += s.b, s; }
CALLED any widen(any u) { return (any){ .wide = u.number }; }
CALLED long long sum_packed(const struct packed *p) { return p->a + (long long)p->b + p->c + (p->d >> 2) + p->e + p->f; }
CALLED int many(int a, long long b, char c, medium d, int e, short f, int g, long long h) { return a - b + c - d.a + e - f + g - h; }

struct node { const struct node *next; const char *name; int (*weigh)(int); };
static int twice(int n) { return 2 * n; }
extern const struct node ring[3];
const struct node ring[3] = { { ring + 1, "one", twice }, { ring + 2, "fortytwo" + 5, putchar }, { ring, "three", NULL } };
int table[3][4] = { { 1, 2 }, [2] = { [3] = 9 } }, *corner = &table[2][3];
uintptr_t distance = (uintptr_t)&table[1];
struct fields defaults = { 5, -1234, 0x123456789a, -1, 1 };
struct packed row[3] = { { 1, -2, 3, -4, 5, 6 }, { 7, 8, 9, 1ll << 50, 11, 12 } };
volatile struct fields shared;

int main(void)
{
    CHECK("by value", uint32_t, small s = bump_small((small){ a, b }); medium m = bump_medium(3, (medium){ a, b, "xy" });
          note(bump_tiny((tiny){ a }).a), note(s.a), note(s.b), note(m.b), note(m.c[2]), note(widen((any){ a }).wide);
          note(many(a >> 9, b, a, (medium){ b >> 9 }, 4, b, 5, a)));
    large big = { .b = 3 };
    CHECK("large", uint8_t, large copy = bump_large(big, a % 40); note(big.a[a % 40]), note(copy.a[b % 40]); big = copy);
    CHECK("fields", uint64_t, struct fields f = defaults; f.b ^= a; f.c += b; f.d = a; shared = f; shared.a++;
          note(shared.a), note(shared.b), note(shared.c), note(shared.d), note(shared.e));
    CHECK("packed", uint64_t, struct packed *p = &row[a % 3]; note(sum_packed(p)); p->b = a; p->d = b; p->f = a; row[b % 3].c++);
    char bytes[64] = "the quick brown fox jumps over the lazy dog";
    CHECK("unaligned", uint8_t, uint64_t x; memcpy(&x, bytes + a % 50, 8); memcpy(bytes + b % 50, &x, 8); memmove(bytes + a % 9, bytes + b % 9, a % 50);
          memmove(bytes + 1, bytes, 7); memset(bytes + b % 8, a, b % 13); for (int i = 0; i < 64; i++) note(bytes[i]));
    static volatile unsigned short port;
    (void)port;
    _Alignas(64) char aligned[3];
    char *volatile address = aligned;
    note((uintptr_t)address % 64);
    const struct node *volatile first = ring;
    for (const struct node *n = first; n->weigh; n = n->next)
        note(n->weigh(n->name[0])), puts(n->name);
    note(*corner), note((int *)distance - *table);
    report("addresses");
    return 0;
}
