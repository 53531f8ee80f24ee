#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef const unsigned char *bytes;

void *memchr(const void *start, int byte, size_t size)
{
    for (bytes at = start; size--; at++)
        if (*at == (unsigned char)byte)
            return (void *)at;
    return NULL;
}

int memcmp(const void *first, const void *second, size_t size)
{
    for (bytes a = first, b = second; size--; a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

int strncmp(const char *first, const char *second, size_t most)
{
    for (bytes a = (bytes)first, b = (bytes)second; most--; a++, b++)
        if (*a != *b || !*a)
            return *a - *b;
    return 0;
}

int strncasecmp(const char *first, const char *second, size_t most)
{
    for (bytes a = (bytes)first, b = (bytes)second; most--; a++, b++)
        if (tolower(*a) != tolower(*b) || !*a)
            return tolower(*a) - tolower(*b);
    return 0;
}

int strcmp(const char *a, const char *b) { return strncmp(a, b, -1); }
int strcasecmp(const char *a, const char *b) { return strncasecmp(a, b, -1); }
int strcoll(const char *a, const char *b) { return strcmp(a, b); }

size_t strnlen(const char *text, size_t most)
{
    size_t length = 0;
    while (length < most && text[length])
        length++;
    return length;
}

size_t strlen(const char *text)
{
    const char *end = text;
    while (*end)
        end++;
    return end - text;
}

char *stpcpy(char *to, const char *from)
{
    while ((*to = *from++))
        to++;
    return to;
}

char *strcpy(char *to, const char *from) { return stpcpy(to, from), to; }
char *strcat(char *to, const char *from) { return stpcpy(to + strlen(to), from), to; }

char *strncpy(char *to, const char *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = *from ? *from++ : 0;
    return to;
}

char *strncat(char *to, const char *from, size_t most)
{
    size_t length = strnlen(from, most);
    strncpy(to + strlen(to), from, length)[length] = 0;
    return to;
}

char *strdup(const char *text)
{
    char *copy = malloc(strlen(text) + 1);
    return copy ? strcpy(copy, text) : NULL;
}

char *strchr(const char *text, int c)
{
    for (; *text != (char)c; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

char *strrchr(const char *text, int c)
{
    const char *last = NULL;
    do
        last = *text == (char)c ? text : last;
    while (*text++);
    return (char *)last;
}

char *strstr(const char *text, const char *part)
{
    for (size_t length = strlen(part); strncmp(text, part, length); text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

static size_t span(const char *text, const char *set, int is_inside)
{
    size_t length = 0;
    while (text[length] && (strchr(set, text[length]) != NULL) == is_inside)
        length++;
    return length;
}

size_t strspn(const char *text, const char *set) { return span(text, set, 1); }
size_t strcspn(const char *text, const char *set) { return span(text, set, 0); }

char *strpbrk(const char *text, const char *set)
{
    text += strcspn(text, set);
    return *text ? (char *)text : NULL;
}

char *strtok(char *text, const char *separators)
{
    static char *rest = "";
    text = text ? text : rest;
    text += strspn(text, separators);
    rest = text + strcspn(text, separators);
    if (*rest)
        *rest++ = 0;
    return *text ? text : NULL;
}
