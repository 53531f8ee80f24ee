/* The elementary functions, by reducing the argument and summing a series. */
#include <math.h>

/* Each in parts whose small multiples are exact. */
#define LN2_HIGH 0x1.62e42feep-1
#define LN2_LOW 0x1.a39ef35793c76p-33
#define QUARTER_HIGH 0x1.921fb544p+0
#define QUARTER_MIDDLE 0x1.0b4611a6p-34
#define QUARTER_LOW 0x1.3198a2e037073p-69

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

/* The sine of `x` plus so many quarter turns. */
static double turned_sine(double x, int quarters)
{
    if (fabs(x) > 0x1p40)
        x = fmod(x, 2 * M_PI);
    double whole = rint(x / M_PI_2);
    if (whole != 0)
        x = x - whole * QUARTER_HIGH - whole * QUARTER_MIDDLE - whole * QUARTER_LOW;
    quarters += isnan(x) ? 0 : (long long)whole & 3;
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
double sinh(double x) { return fabs(x) < 1 ? x * factorial_series(x * x, 1, 2, 9) : (exp(x) - exp(-x)) / 2; }
double cosh(double x) { return (exp(x) + exp(-x)) / 2; }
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
