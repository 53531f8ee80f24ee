/* These move whole words where both ends allow it. */
#include <string.h>

static int is_aligned(const void *a, const void *b) { return !(((size_t)a | (size_t)b) & 3); }

static inline void *forwards(void *destination, const void *source, size_t size)
{
    char *to = destination, *end = to + size;
    const char *from = source;
    if (is_aligned(to, from))
        for (char *last = to + (size & ~3); to != last; to += 4, from += 4)
            *(unsigned *)to = *(const unsigned *)from;
    while (to != end)
        *to++ = *from++;
    return destination;
}

void *memcpy(void *to, const void *from, size_t size) { return forwards(to, from, size); }

void *memmove(void *to, const void *from, size_t size)
{
    if ((size_t)to - (size_t)from >= size)
        return forwards(to, from, size);
    while (size--)
        ((char *)to)[size] = ((const char *)from)[size];
    return to;
}

void *memset(void *destination, int byte, size_t size)
{
    char *to = destination, *end = to + size;
    if (is_aligned(to, to))
        for (char *last = to + (size & ~3); to != last; to += 4)
            *(unsigned *)to = (unsigned char)byte * 0x01010101u;
    while (to != end)
        *to++ = byte;
    return destination;
}
