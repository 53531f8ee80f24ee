/* The functions of math.h whose results are exact. */
#include <math.h>

typedef union {
    double value;
    unsigned long long bits;
} both;

double fabs(double x) { return __builtin_fabs(x); }
double copysign(double x, double sign) { return __builtin_copysign(x, sign); }
double fmin(double a, double b) { return isnan(a) || b < a ? b : a; }
double fmax(double a, double b) { return isnan(a) || b > a ? b : a; }

double trunc(double x)
{
    both number = { x };
    int places = (int)(number.bits >> 52 & 2047) - 1023;
    if (places < 52)
        number.bits &= places < 0 ? 1ull << 63 : -1ull << (52 - places);
    return number.value;
}

double floor(double x) { return trunc(x) > x ? trunc(x) - 1 : trunc(x); }
double ceil(double x) { return -floor(-x); }
double round(double x) { return fabs(x - trunc(x)) >= 0.5 ? trunc(x) + copysign(1, x) : trunc(x); }
double rint(double x) { return fabs(x) < 0x1p52 ? copysign(fabs(x) + 0x1p52 - 0x1p52, x) : x; }
double nearbyint(double x) { return rint(x); }

long lrint(double x) { return rint(x); }
long lround(double x) { return round(x); }
long long llrint(double x) { return rint(x); }
long long llround(double x) { return round(x); }

double modf(double x, double *whole)
{
    *whole = trunc(x);
    return copysign(isinf(x) ? 0 : x - *whole, x);
}

double frexp(double x, int *exponent)
{
    *exponent = 0;
    if (x == 0 || !isfinite(x))
        return x;
    both scaled = { fabs(x) < 1 ? x * 0x1p64 : x };
    *exponent = (int)(scaled.bits >> 52 & 2047) - 1022 - (fabs(x) < 1 ? 64 : 0);
    return ldexp(x, -*exponent);
}

double fmod(double x, double y)
{
    if (!isfinite(x) || isnan(y) || y == 0)
        return NAN;
    double rest = fabs(x), size = fabs(y);
    int x_exponent, y_exponent;
    frexp(x, &x_exponent);
    frexp(y, &y_exponent);
    for (int places = x_exponent - y_exponent; rest >= size; places--)
        if (rest >= ldexp(size, places))
            rest -= ldexp(size, places);
    return copysign(rest, x);
}

float fabsf(float x) { return __builtin_fabsf(x); }
float copysignf(float x, float sign) { return __builtin_copysignf(x, sign); }
float fminf(float a, float b) { return isnan(a) || b < a ? b : a; }
float fmaxf(float a, float b) { return isnan(a) || b > a ? b : a; }
float truncf(float x) { return trunc(x); }
float floorf(float x) { return floor(x); }
float ceilf(float x) { return ceil(x); }
float roundf(float x) { return round(x); }
float rintf(float x) { return rint(x); }
float nearbyintf(float x) { return rint(x); }
float frexpf(float x, int *exponent) { return frexp(x, exponent); }
long lrintf(float x) { return lrint(x); }
long lroundf(float x) { return lround(x); }
float modff(float x, float *whole) { return *whole = trunc(x), modf(x, &(double){ 0 }); }
float fmodf(float x, float y) { return fmod(x, y); }
