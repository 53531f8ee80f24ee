#include <stdarg.h>
#include <stdio.h>

#include "format.h"

/* Linked only into a program that passes a float to some variadic function. */
__attribute__((weak)) void __tta_format_float(output *, conversion *, unsigned long long bits);

#define SHARED __attribute__((noinline))

void SHARED __tta_put(output *out, int c, int times)
{
    for (; times > 0; times--, out->count++)
        if (out->put)
            out->put(c);
        else if (out->count < out->room)
            out->text[out->count] = c;
}

int SHARED __tta_begin_field(output *out, const conversion *how, const char *prefix, int length)
{
    int padding = how->width - length;
    for (const char *at = prefix; *at; at++)
        padding--;
    __tta_put(out, ' ', how->is_left || how->pads_with_zeros ? 0 : padding);
    while (*prefix)
        __tta_put(out, *prefix++, 1);
    __tta_put(out, '0', !how->is_left && how->pads_with_zeros ? padding : 0);
    return how->is_left ? padding : 0;
}

static SHARED void field(output *out, const conversion *how, const char *prefix, int zeros, const char *text, int length)
{
    int padding = __tta_begin_field(out, how, prefix, zeros + length);
    __tta_put(out, '0', zeros);
    while (length--)
        __tta_put(out, *text++, 1);
    __tta_put(out, ' ', padding);
}

/* Divides by ten with shifts: a tenth is 0.8 / 8, and 0.8 is 0.1100 1100 ... in binary. */
static unsigned long long tenth(unsigned long long n)
{
    unsigned long long estimate = (n >> 1) + (n >> 2);
    estimate += estimate >> 4;
    estimate += estimate >> 8;
    estimate += estimate >> 16;
    estimate = (estimate + (estimate >> 32)) >> 3;
    return estimate + ((unsigned)n - (unsigned)estimate * 10 > 9);
}

static SHARED void integer(output *out, conversion *how, unsigned long long n, const char *prefix)
{
    char digits[22], *end = digits + sizeof digits, *first = end, letter = how->letter;
    while (n) {
        int is_hex = (letter | 32) == 'x', digit = n & (is_hex ? 15 : 7);
        unsigned long long rest = is_hex ? n >> 4 : letter == 'o' ? n >> 3 : tenth(n);
        if (!is_hex && letter != 'o')
            digit = (unsigned)n - (unsigned)rest * 10;
        *--first = digit + (digit < 10 ? '0' : letter - 'x' + 'a' - 10);
        n = rest;
    }
    int zeros = (how->precision < 0 ? 1 : how->precision) - (end - first);
    how->pads_with_zeros &= how->precision < 0;
    field(out, how, prefix, zeros > 0 ? zeros : letter == 'o' && how->is_alternative, first, end - first);
}

static const char *number(const char *at, int *result, va_list *arguments)
{
    if (*at == '*')
        return *result = va_arg(*arguments, int), at + 1;
    for (*result = 0; (unsigned)(*at - '0') < 10; at++)
        *result = *result * 10 + *at - '0';
    return at;
}

/* Reads up to the letter. `size` counts up for each `l`, and down for each `h`. */
static SHARED const char *parse(const char *at, conversion *how, int *size, va_list *arguments)
{
    *how = (conversion){ .precision = -1 };
    for (;; at++) {
        if (*at == '-')
            how->is_left = 1;
        else if (*at == '0')
            how->pads_with_zeros = 1;
        else if (*at == '#')
            how->is_alternative = 1;
        else if (*at == '+' || *at == ' ')
            how->sign = how->sign == '+' ? '+' : *at;
        else
            break;
    }
    at = number(at, &how->width, arguments);
    if (how->width < 0) {
        how->is_left = 1;
        how->width = -how->width;
    }
    if (*at == '.')
        at = number(at + 1, &how->precision, arguments);
    for (*size = 0; *at == 'h' || *at == 'l' || *at == 'j' || *at == 'z' || *at == 't' || *at == 'L'; at++)
        *size += *at == 'h' ? -1 : *at == 'j' ? 2 : 1;
    how->letter = *at;
    return at;
}

static void convert(output *out, conversion *how, int size, va_list *arguments)
{
    char letter = how->letter, prefix[3] = { 0 }, lower = letter | 32;
    if (letter == 's' || letter == 'c' || letter == '%') {
        const char *text = letter == 's' ? va_arg(*arguments, const char *) : &letter;
        int length = text == &letter;
        if (letter == 'c')
            letter = va_arg(*arguments, int);
        text = text ? text : "(null)";
        while (text != &letter && length != how->precision && text[length])
            length++;
        field(out, how, "", 0, text, length);
    } else if (letter == 'n') {
        *va_arg(*arguments, int *) = out->count;
    } else if (lower == 'a' || (lower >= 'e' && lower <= 'g')) {
        if (__tta_format_float)
            __tta_format_float(out, how, va_arg(*arguments, unsigned long long));
    } else {
        int is_signed = letter == 'd' || letter == 'i';
        unsigned sign = size == -1 ? 0x8000 : size < 0 ? 0x80 : 0x80000000;
        unsigned long long n = size > 1 ? va_arg(*arguments, unsigned long long) : va_arg(*arguments, unsigned) & (sign + sign - 1);
        if (is_signed) {
            n = size > 1 ? n : (n ^ sign) - sign;
            prefix[0] = (long long)n < 0 ? '-' : how->sign;
            n = (long long)n < 0 ? -n : n;
        } else if (letter == 'p' || (lower == 'x' && how->is_alternative && n)) {
            prefix[0] = '0';
            prefix[1] = how->letter = letter == 'p' ? 'x' : letter;
        }
        integer(out, how, n, prefix);
    }
}

static SHARED int print(output *out, const char *format, va_list arguments)
{
    for (; *format; format++) {
        conversion how;
        int size;
        if (*format != '%')
            __tta_put(out, *format, 1);
        else if (*(format = parse(format + 1, &how, &size, &arguments)))
            convert(out, &how, size, &arguments);
        else
            break;
    }
    return out->count;
}

static int put(int c) { return putchar(c); }

int vprintf(const char *format, va_list arguments) { return print(&(output){ put }, format, arguments); }
int vfprintf(FILE *stream, const char *format, va_list arguments) { return vprintf(format, arguments); }
int vsprintf(char *text, const char *format, va_list arguments) { return vsnprintf(text, -1, format, arguments); }

int vsnprintf(char *text, size_t size, const char *format, va_list arguments)
{
    size_t count = print(&(output){ NULL, text, size }, format, arguments);
    if (size)
        text[count < size ? count : size - 1] = 0;
    return count;
}

#define WITH_ARGUMENTS(call) va_list arguments; va_start(arguments, format); return call

int printf(const char *format, ...) { WITH_ARGUMENTS(vprintf(format, arguments)); }
int iprintf(const char *format, ...) { WITH_ARGUMENTS(vprintf(format, arguments)); }
int fprintf(FILE *stream, const char *format, ...) { WITH_ARGUMENTS(vprintf(format, arguments)); }
int sprintf(char *text, const char *format, ...) { WITH_ARGUMENTS(vsprintf(text, format, arguments)); }
int snprintf(char *text, size_t size, const char *format, ...) { WITH_ARGUMENTS(vsnprintf(text, size, format, arguments)); }
