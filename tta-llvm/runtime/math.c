/* The elementary functions, by reducing the argument and summing a series. */
#include <math.h>

/* In two parts, so that small multiples of the first are exact. */
#define LN2_HIGH 0x1.62e42feep-1
#define LN2_LOW 0x1.a39ef35793c76p-33

/* 1 + x / ((n + 1) ... (n + step)) * (1 + x / ...), which is the shape of exp, sin and cos. */
static double factorial_series(double x, int first, int step, int terms)
{
    double sum = 1;
    for (int n = first + step * terms; n > first; n -= step)
        sum = 1 + sum * x / (step == 1 ? n : n * (n - 1));
    return sum;
}

/* x + x * square / 3 + x * square^2 / 5 + ..., which is the shape of atan and atanh. */
static double odd_series(double x, double square, int terms)
{
    double sum = 0;
    for (int n = 2 * terms + 1; n > 1; n -= 2)
        sum = (sum + 1.0 / n) * square;
    return x + x * sum;
}

double exp(double x)
{
    if (!(fabs(x) < 1000))
        return x < 0 ? 0 : x * INFINITY;
    double twos = rint(x * M_LOG2E);
    return ldexp(factorial_series(x - twos * LN2_HIGH - twos * LN2_LOW, 0, 1, 14), twos);
}

double exp2(double x) { return fabs(x) < 2000 ? ldexp(exp((x - rint(x)) * M_LN2), rint(x)) : exp(x); }

/* The logarithm of what is left of `x` without `twos`. */
static double reduced_log(double x, int *twos)
{
    double rest = frexp(x, twos);
    if (!(x > 0 && isfinite(x)))
        return x == 0 ? -INFINITY : x > 0 ? x : NAN;
    if (rest < M_SQRT1_2) {
        rest += rest;
        --*twos;
    }
    double ratio = (rest - 1) / (rest + 1);
    return 2 * odd_series(ratio, ratio * ratio, 11);
}

double log(double x)
{
    int twos;
    double rest = reduced_log(x, &twos);
    return rest + twos * LN2_LOW + twos * LN2_HIGH;
}

double log2(double x)
{
    int twos;
    double rest = reduced_log(x, &twos);
    return rest * M_LOG2E + twos;
}

double log10(double x)
{
    double result = log(x) / M_LN10;
    return fabs(result - rint(result)) < 1e-9 && pow(10, rint(result)) == x ? rint(result) : result;
}

double pow(double x, double y)
{
    int is_whole = y == trunc(y);
    if (is_whole && fabs(y) <= 1024) {
        double product = 1, square = x;
        for (int n = fabs(y); n; n >>= 1, square *= square)
            if (n & 1)
                product *= square;
        if (y >= 0 || isnormal(product) || x == 0)
            return y < 0 ? 1 / product : product;
    }
    if (x == 1 || (x == -1 && isinf(y)))
        return 1;
    if (x < 0 && isfinite(x) && !is_whole)
        return NAN;
    double size = exp2(y * log2(fabs(x)));
    return is_whole && fabs(fmod(y, 2)) == 1 ? copysign(size, x) : size;
}

/* The bits of 2 / pi, from 64 places before the point. */
static const unsigned two_over_pi[] = {
    0, 0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab,
    0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5, 0x2ebb4484,
    0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff, 0xde05980f, 0xef2f118b,
    0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea,
    0x6bfb5fb1, 0x1f8d5d08, 0x56033046, 0xfc7b6bab, 0xf0cfbc20,
};

typedef unsigned _BitInt(128) u128;

static unsigned long long bits_at(unsigned first)
{
    const unsigned *words = two_over_pi + first / 32;
    return ((u128)words[0] << 64 | (u128)words[1] << 32 | words[2]) >> (32 - first % 32);
}

/* Payne and Hanek's reduction: of `x` times 2 / pi, only 192 bits around the point can matter.
 * Gives what is left after the nearest number of quarter turns. */
static double reduced_angle(double x, int *quarters)
{
    int twos;
    unsigned long long significand = ldexp(frexp(x, &twos), 53);
    int first = twos - 53 - 2 + 64;
    u128 window = (u128)bits_at(first) << 64 | bits_at(first + 64);
    u128 turns = window * significand + ((u128)bits_at(first + 128) * significand >> 64), rest = turns << 2;
    *quarters = (turns >> 126) + (rest >> 127);
    return ((long long)(rest >> 64) + (unsigned long long)rest * 0x1p-64) * 0x1p-64 * M_PI_2;
}

/* The sine of `x` plus no quarter turn or one. */
static double turned_sine(double x, int extra)
{
    if (!isfinite(x))
        return NAN;
    int quarters = 0, flips = signbit(x) && !extra;
    x = fabs(x) > M_PI_4 ? reduced_angle(fabs(x), &quarters) : fabs(x);
    quarters += extra + 2 * flips;
    double result = quarters & 1 ? factorial_series(-x * x, 0, 2, 9) : x * factorial_series(-x * x, 1, 2, 9);
    return quarters & 2 ? -result : result;
}

double sin(double x) { return turned_sine(x, 0); }
double cos(double x) { return turned_sine(x, 1); }
double tan(double x) { return sin(x) / cos(x); }

double atan(double x)
{
    double size = fabs(x), base = 0;
    if (size > M_SQRT2 + 1) {
        base = M_PI_2;
        size = -1 / size;
    } else if (size > M_SQRT2 - 1) {
        base = M_PI_4;
        size = (size - 1) / (size + 1);
    }
    return copysign(base + odd_series(size, -size * size, 21), x);
}

double atan2(double y, double x)
{
    double angle = y == 0 && !isnan(x) ? 0 : isinf(x) && isinf(y) ? M_PI_4 : atan(fabs(y / x));
    return copysign(signbit(x) ? M_PI - angle : angle, y);
}

double asin(double x) { return atan2(x, sqrt((1 - x) * (1 + x))); }
double acos(double x) { return atan2(sqrt((1 - x) * (1 + x)), x); }

/* Half of exp(x), which is finite a little further. */
static double half_exp(double x) { return exp(x / 2) / 2 * exp(x / 2); }

double sinh(double x) { return fabs(x) < 1 ? x * factorial_series(x * x, 1, 2, 9) : half_exp(x) - half_exp(-x); }
double cosh(double x) { return half_exp(x) + half_exp(-x); }
double tanh(double x) { return fabs(x) > 20 ? copysign(1, x) : sinh(x) / cosh(x); }

double hypot(double x, double y)
{
    int twos;
    frexp(fmax(fabs(x), fabs(y)), &twos);
    x = ldexp(x, -twos);
    y = ldexp(y, -twos);
    return isinf(x) || isinf(y) ? INFINITY : ldexp(sqrt(x * x + y * y), twos);
}

float acosf(float x) { return acos(x); }
float asinf(float x) { return asin(x); }
float atanf(float x) { return atan(x); }
float cosf(float x) { return cos(x); }
float coshf(float x) { return cosh(x); }
float expf(float x) { return exp(x); }
float exp2f(float x) { return exp2(x); }
float logf(float x) { return log(x); }
float log10f(float x) { return log10(x); }
float log2f(float x) { return log2(x); }
float sinf(float x) { return sin(x); }
float sinhf(float x) { return sinh(x); }
float tanf(float x) { return tan(x); }
float tanhf(float x) { return tanh(x); }
float atan2f(float a, float b) { return atan2(a, b); }
float hypotf(float a, float b) { return hypot(a, b); }
float powf(float a, float b) { return pow(a, b); }
