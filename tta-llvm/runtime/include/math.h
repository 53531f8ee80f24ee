#pragma once

#define HUGE_VAL __builtin_inf()
#define HUGE_VALF __builtin_inff()
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define M_E 2.7182818284590452354
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_LOG2E 1.4426950408889634074
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

enum { FP_NAN, FP_INFINITE, FP_ZERO, FP_SUBNORMAL, FP_NORMAL };
#define fpclassify(x) __builtin_fpclassify(FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO, x)
#define isfinite(x) __builtin_isfinite(x)
#define isinf(x) __builtin_isinf_sign(x)
#define isnan(x) __builtin_isnan(x)
#define isnormal(x) __builtin_isnormal(x)
#define signbit(x) __builtin_signbit(x)

double acos(double), asin(double), atan(double), atan2(double, double), ceil(double), copysign(double, double);
double cos(double), cosh(double), exp(double), exp2(double), fabs(double), floor(double), fmax(double, double);
double fmin(double, double), fmod(double, double), frexp(double, int *), hypot(double, double), ldexp(double, int);
double log(double), log10(double), log2(double), nearbyint(double), pow(double, double), rint(double), round(double);
double sin(double), sinh(double), sqrt(double), tan(double), tanh(double), trunc(double), modf(double, double *);
long lrint(double), lround(double), lrintf(float), lroundf(float);
long long llrint(double), llround(double);

float acosf(float), asinf(float), atanf(float), atan2f(float, float), ceilf(float), copysignf(float, float);
float cosf(float), coshf(float), expf(float), exp2f(float), fabsf(float), floorf(float), fmaxf(float, float);
float fminf(float, float), fmodf(float, float), frexpf(float, int *), hypotf(float, float), ldexpf(float, int);
float logf(float), log10f(float), log2f(float), nearbyintf(float), powf(float, float), rintf(float), roundf(float);
float sinf(float), sinhf(float), sqrtf(float), tanf(float), tanhf(float), truncf(float), modff(float, float *);
