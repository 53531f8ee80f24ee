/* What the integer and the floating-point halves of printf share. */
#include <stddef.h>

typedef struct output {
    /* Absent for a string, so that sprintf needs no `stdout`. */
    int (*put)(int);
    char *text;
    size_t room, count;
} output;

typedef struct {
    int width;
    /* Negative if none is given. */
    int precision;
    /* `sign` is what a positive number starts with, if anything. */
    char letter, sign, is_left, pads_with_zeros, is_alternative;
} conversion;

void __tta_put(output *, int c, int times);
/* Writes what goes before the `length` characters of a value, and gives the spaces that go after them. */
int __tta_begin_field(output *, const conversion *, const char *prefix, int length);
