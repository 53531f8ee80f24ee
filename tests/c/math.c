/* The elementary functions, to twelve digits, and complex arithmetic. */
#include <math.h>
#include <stdio.h>

static volatile double points[] = { 0, 0.3, -0.9, 7.5, -100 };

/* The sign of a NaN means nothing. */
static void show(double x) { isnan(x) ? printf(" nan") : printf(" %.12g", x); }

int main(void)
{
    double (*const functions[])(double) = { sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, exp, exp2, log, log2, log10 };
    for (int i = 0; i < 5; i++, putchar('\n')) {
        double x = points[i], y = points[4 - i];
        for (int f = 0; f < 14; f++)
            show(functions[f](x));
        int twos;
        show(atan2(x, y)), show(pow(x, y)), show(hypot(x, y)), show(fmod(y, x)), show(fmin(x, y)), show(frexp(x, &twos)), show(twos), show(sinf(x));
        _Complex double z = __builtin_complex(x, y) * __builtin_complex(y, 2.0) / __builtin_complex(1.0, x);
        show(__real__ z), show(__imag__ z);
    }
    for (volatile double x = 1e8; x < 1e308; x *= -3e37) {
        double whole;
        show(sin(x)), show(cos(x)), show(modf(1e9 / x, &whole)), show(whole), show(lround(1e9 / x));
    }
    show(sin(points[0] + M_PI)), show(cosh(points[0] + 710)), show(__builtin_powi(points[3], points[3]));
    return 0;
}
