/* string.h, ctype.h and stdlib.h. */
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

static const char *volatile words[] = { "", "a", "abc", "abd", "cab abc", " -0x1Fz", "077 ", "99999999999", "+12,b,,c", "\xff" };
static int sign(int n) { return (n > 0) - (n < 0); }
static int offset(const char *found, const char *start) { return found ? found - start : -1; }
static int by_value(const void *a, const void *b) { return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b); }
static int by_text(const void *a, const void *b) { return memcmp(a, b, 3); }

static void strings(const char *a, const char *b, int n)
{
    char buffer[48];
    memset(buffer, '#', sizeof buffer);
    note(strlen(a)), note(sign(strcmp(a, b))), note(sign(strncmp(a, b, n))), note(strspn(a, b)), note(strcspn(a, b));
    note(offset(strchr(a, *b), a)), note(offset(strrchr(a, *b), a)), note(offset(strstr(a, b), a)), note(offset(strpbrk(a, b), a));
    strncat(strcat(strcpy(buffer, a), b), a, n);
    strncpy(buffer + 36, b, n);
    note(offset(memchr(buffer, 'b', sizeof buffer), buffer));
    for (char *token = strtok(buffer, ", "); token; token = strtok(NULL, ", "))
        note(strlen(token));
    for (size_t i = 0; i < sizeof buffer; i++)
        note(buffer[i]);
}

static void heap(void)
{
    unsigned char *blocks[16] = { 0 };
    size_t sizes[16] = { 0 };
    for (int lap = 0; lap < 150; lap++) {
        int at = next() % 16, kind = next() % 3;
        size_t size = next() % 60 + 1;
        for (size_t i = 0; i < sizes[at]; i++)
            assert(blocks[at][i] == at);
        if (kind)
            free(blocks[at]);
        blocks[at] = kind == 0 ? realloc(blocks[at], size) : kind == 1 ? malloc(size) : calloc(size, 1);
        assert((uintptr_t)blocks[at] % 8 == 0 && (kind == 1 || kind == 2 ? kind == 1 || !blocks[at][size - 1] : !sizes[at] || *blocks[at] == at));
        memset(blocks[at], at, sizes[at] = size);
    }
    for (int at = 0; at < 16; at++)
        free(blocks[at]);
    void *volatile too_much = malloc(-(size_t)(next() % 4 + 1));
    note(!too_much);
}

int main(void)
{
    int (*const classes[])(int) = { isalnum, isalpha, isblank, iscntrl, isdigit, isgraph, islower, isprint, ispunct, isspace, isupper, isxdigit };
    for (int c = -1; c < 130; c++, note(toupper(c)), note(tolower(c)))
        for (int i = 0; i < 12; i++)
            note(!classes[i](c));
    report("classes");
    CHECK("strings", uint8_t, strings(words[a % 10], words[b % 10], next() % 5));
    CHECK("numbers", uint8_t, const char *text = words[a % 10]; char *end; int base = b % 3 ? 0 : 16; errno = 0; note(strtol(text, &end, base));
          note(end - text), note(errno == ERANGE), note(strtoul(text, NULL, base)), note(strtoll(text, NULL, 10)), note(abs(a - b)), note(div(a, b | 1).rem));
    int numbers[41];
    char names[] = "dogcatantemuowlbee";
    for (int i = 0; i < 41; i++)
        numbers[i] = tricky();
    int wanted = numbers[7];
    qsort(numbers, 41, sizeof *numbers, by_value), qsort(names, 6, 3, by_text), qsort(names, 0, 3, by_text);
    for (int i = 0; i < 41; i++)
        note(numbers[i]);
    note(*(int *)bsearch(&wanted, numbers, 41, sizeof wanted, by_value)), note(!bsearch("elk", names, 6, 3, by_text));
    report(strdup(names));
    heap();
    report("heap");
    return 0;
}
