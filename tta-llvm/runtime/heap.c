/* The heap: first fit, from a list of free blocks in address order, which merges neighbours. */
#include <stdlib.h>

extern char __tta_heap[], __tta_heap_end[];

/* It lies before what it hands out, and keeps that aligned to 8. */
typedef struct block {
    size_t size;
    struct block *next;
} block;

static block *free_blocks;
/* Everything from here on is free as well. */
static char *frontier = __tta_heap;

static char *end_of(block *b) { return (char *)b + b->size; }

static __attribute__((noinline)) void *take(size_t wanted)
{
    size_t size = (wanted + sizeof(block) + 7) & ~7;
    if (size < wanted)
        return NULL;
    for (block **link = &free_blocks, *b; (b = *link); link = &b->next) {
        if (b->size == size) {
            *link = b->next;
            return b + 1;
        }
        if (b->size > size) {
            b->size -= size;
            b = (block *)end_of(b);
            b->size = size;
            return b + 1;
        }
    }
    if (size > (size_t)(__tta_heap_end - frontier))
        return NULL;
    block *b = (block *)frontier;
    b->size = size;
    frontier += size;
    return b + 1;
}

static __attribute__((noinline)) void give_back(void *pointer)
{
    if (!pointer)
        return;
    block *b = (block *)pointer - 1, **link = &free_blocks;
    while (*link && end_of(*link) < (char *)b)
        link = &(*link)->next;
    if (*link && end_of(*link) == (char *)b) {
        (*link)->size += b->size;
        b = *link;
    } else {
        b->next = *link;
        *link = b;
    }
    if (end_of(b) == (char *)b->next) {
        b->size += b->next->size;
        b->next = b->next->next;
    } else if (end_of(b) == frontier) {
        frontier = (char *)b;
        *link = NULL;
    }
}

/* A program's own replace these for `calloc` too. */
#pragma weak malloc
#pragma weak free
void *malloc(size_t wanted) { return take(wanted); }
void free(void *pointer) { give_back(pointer); }

void *calloc(size_t count, size_t size)
{
    size_t total;
    unsigned *words = __builtin_mul_overflow(count, size, &total) ? NULL : malloc(total);
    for (size_t i = 0; words && i < (total + 3) / 4; i++)
        words[i] = 0;
    return words;
}

void *realloc(void *pointer, size_t wanted)
{
    if (!pointer)
        return malloc(wanted);
    block *b = (block *)pointer - 1;
    size_t room = b->size - sizeof(block);
    if (wanted <= room)
        return pointer;
    if (end_of(b) == frontier && wanted - room <= (size_t)(__tta_heap_end - frontier)) {
        b->size += (wanted - room + 7) & ~7;
        frontier = end_of(b);
        return pointer;
    }
    unsigned *words = malloc(wanted);
    for (size_t i = 0; words && i < room / 4; i++)
        words[i] = ((unsigned *)pointer)[i];
    free(words ? pointer : NULL);
    return words;
}

/* Variable-length arrays and `alloca` take blocks too, which are chained with the newest first. */
static block *arrays;

void *__tta_mark(void) { return arrays; }

void *__tta_allocate(size_t count, size_t size, size_t alignment)
{
    size_t total, slack = (alignment - 1) & ~7;
    char *start = __builtin_mul_overflow(count, size, &total) || total + slack < total ? NULL : take(total + slack);
    if (!start)
        return NULL;
    block *b = (block *)start - 1;
    b->next = arrays;
    arrays = b;
    return (void *)((size_t)(start + slack) & -alignment);
}

void __tta_release(void *mark)
{
    while (arrays != mark) {
        block *b = arrays;
        arrays = b->next;
        give_back(b + 1);
    }
}
