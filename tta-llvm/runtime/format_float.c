/* Prints a double exactly, by writing out all its decimal digits. It needs no float arithmetic. */
#include "format.h"

/* No double has more significant digits than 767. */
typedef struct {
    /* The value is 0.digits times ten to the power `point`. The lowest digit comes first. */
    int count, point;
    char digits[772];
} decimal;

#define SHARED __attribute__((noinline))

static SHARED void multiply_and_add(decimal *d, int factor, int carry)
{
    for (int i = 0; i < d->count || carry; i++) {
        if (i == d->count) {
            d->digits[d->count++] = 0;
            d->point++;
        }
        int digit = d->digits[i];
        carry += factor == 5 ? digit * 5 : digit * 2;
        digit = carry;
        carry = carry * 13 >> 7;
        d->digits[i] = digit - carry * 10;
    }
}

static void expand(decimal *d, unsigned long long significand, int twos)
{
    d->count = d->point = 0;
    for (; significand && !(significand & 1); significand >>= 1)
        twos++;
    for (int bit = 0; bit < 64; bit++, significand <<= 1)
        multiply_and_add(d, 2, significand >> 63);
    for (; d->count && twos > 0; twos--)
        multiply_and_add(d, 2, 0);
    for (; d->count && twos < 0; twos++, d->point--)
        multiply_and_add(d, 5, 0);
    d->point += !d->count;
}

/* Counted from the first digit, with zeros on either side. */
static SHARED int digit_at(const decimal *d, int place) { return place >= 0 && place < d->count ? d->digits[d->count - 1 - place] : 0; }

/* To nearest, and ties to even. */
static SHARED void keep(decimal *d, int places)
{
    int next = digit_at(d, places), rest = digit_at(d, places - 1) & 1, i = 0;
    for (; i < d->count && i < d->count - places; i++) {
        rest |= i < d->count - places - 1 && d->digits[i];
        d->digits[i] = 0;
    }
    if (next < 5 || (next == 5 && !rest))
        return;
    for (; i < d->count && d->digits[i] == 9; i++)
        d->digits[i] = 0;
    if (i == d->count) {
        d->digits[d->count++] = 0;
        d->point++;
    }
    d->digits[i]++;
}

/* Fills `text` backwards from its end, and gives the length. */
static SHARED int exponent_text(char text[6], char letter, int exponent, int least_digits)
{
    int length = 0;
    for (int size = exponent < 0 ? -exponent : exponent; size || length < least_digits; size = size * 6554 >> 16)
        text[5 - length++] = '0' + size - (size * 6554 >> 16) * 10;
    text[5 - length++] = exponent < 0 ? '-' : '+';
    text[5 - length++] = letter;
    return length;
}

static void hexadecimal(decimal *d, conversion *how, unsigned long long significand)
{
    if (how->precision >= 0 && how->precision < 13) {
        unsigned long long unit = 1ull << 4 * (13 - how->precision);
        significand = (significand + unit / 2 - !(significand & unit)) & -unit;
    }
    for (d->count = 0, d->point = 1; d->count < 14; significand >>= 4)
        d->digits[d->count++] = significand & 15;
}

void __tta_format_float(output *out, conversion *how, unsigned long long bits)
{
    char prefix[4] = { bits >> 63 ? '-' : how->sign }, style = how->letter | 32, to_case = how->letter - style, tail[6];
    int exponent = bits >> 52 & 2047, precision = how->precision < 0 ? 6 : how->precision, trims = 0, tail_length = 0;
    unsigned long long significand = bits << 12 >> 12;
    if (exponent == 2047) {
        how->pads_with_zeros = 0;
        int padding = __tta_begin_field(out, how, prefix, 3);
        for (const char *text = significand ? "nan" : "inf"; *text; text++)
            __tta_put(out, *text + to_case, 1);
        return __tta_put(out, ' ', padding);
    }
    significand |= exponent ? 1ull << 52 : 0;
    exponent = exponent ? exponent - 1023 : significand ? -1022 : 0;

    decimal d;
    if (style == 'a') {
        hexadecimal(&d, how, significand);
        trims = how->precision < 0;
        precision = trims ? 13 : precision;
        prefix[!!prefix[0] + 1] = 'x' + to_case;
        prefix[!!prefix[0]] = '0';
        tail_length = exponent_text(tail, 'p' + to_case, exponent, 1);
    } else {
        expand(&d, significand, exponent - 52);
        precision -= style == 'g' && precision;
        keep(&d, precision + (style == 'f' ? d.point : 1));
        if (style == 'g') {
            trims = !how->is_alternative;
            style = d.point > -4 && d.point <= precision + 1 ? 'f' : 'e';
            precision += style == 'f' ? 1 - d.point : 0;
        }
        if (style == 'e') {
            tail_length = exponent_text(tail, 'e' + to_case, d.point - 1, 2);
            d.point = 1;
        }
    }
    while (trims && precision && !digit_at(&d, d.point + precision - 1))
        precision--;

    int whole = d.point > 1 ? d.point : 1, has_point = precision || how->is_alternative;
    int padding = __tta_begin_field(out, how, prefix, whole + has_point + precision + tail_length);
    for (int place = d.point - whole; place < d.point + precision; place++) {
        int digit = digit_at(&d, place);
        __tta_put(out, digit + (digit < 10 ? '0' : 'a' - 10 + to_case), 1);
        __tta_put(out, '.', has_point && place == d.point - 1);
    }
    for (; tail_length; tail_length--)
        __tta_put(out, tail[6 - tail_length], 1);
    __tta_put(out, ' ', padding);
}
