/* What clang calls for complex arithmetic. Infinite parts get no special treatment. */

_Complex double __muldc3(double a, double b, double c, double d) { return __builtin_complex(a * c - b * d, a * d + b * c); }
_Complex float __mulsc3(float a, float b, float c, float d) { return __muldc3(a, b, c, d); }

/* Smith's method, which divides by the larger part so that nothing overflows early. */
_Complex double __divdc3(double a, double b, double c, double d)
{
    if (__builtin_fabs(c) < __builtin_fabs(d))
        return __divdc3(b, -a, d, -c);
    double ratio = d / c, scale = c + d * ratio;
    return __builtin_complex((a + b * ratio) / scale, (b - a * ratio) / scale);
}

_Complex float __divsc3(float a, float b, float c, float d) { return __divdc3(a, b, c, d); }
