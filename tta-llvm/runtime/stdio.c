#include <stdio.h>

int getc(FILE *stream) { return getchar(); }
int fgetc(FILE *stream) { return getchar(); }
int putc(int c, FILE *stream) { return putchar(c); }
int fputc(int c, FILE *stream) { return putchar(c); }
int fflush(FILE *stream) { return 0; }

int fputs(const char *text, FILE *stream)
{
    while (*text)
        putchar(*text++);
    return 0;
}

int puts(const char *text)
{
    fputs(text, stdout);
    return putchar('\n');
}

char *fgets(char *line, int size, FILE *stream)
{
    int length = 0, c = 0;
    while (length < size - 1 && c != '\n' && (c = getchar()) != EOF)
        line[length++] = c;
    if (size < 1 || (c == EOF && !length))
        return NULL;
    line[length] = 0;
    return line;
}

size_t fread(void *start, size_t size, size_t count, FILE *stream)
{
    char *at = start;
    for (size_t item = 0; item < count; item++)
        for (size_t i = 0, c; i < size; i++, *at++ = c)
            if ((c = getchar()) == (size_t)EOF)
                return item;
    return size ? count : 0;
}

size_t fwrite(const void *start, size_t size, size_t count, FILE *stream)
{
    const char *at = start;
    for (size_t item = 0; item < count; item++)
        for (size_t i = 0; i < size; i++)
            putchar(*at++);
    return size ? count : 0;
}
