/* Every conversion and flag of printf. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

int main(void)
{
    static const long long integers[] = { 0, 7, -42, 300, 2147483647, -2147483648, -9223372036854775807 - 1, -1 };
    for (int i = 0; i < 8; i++) {
        int n = integers[i];
        printf("[%d|%5i|%-6d|%+.3d|% 07d|%.0d|%u|%#x|%08X|%#o|%hhd|%hu]", n, n, n, n, n, n, n, n, n, n, n, n);
        printf("[%lld|%llu|%#" PRIx64 "|%llo|%zu|%*ld]\n", integers[i], integers[i], integers[i], integers[i], (size_t)n, -i, (long)n);
    }
    printf("[%s|%8s|%-8s|%.2s|%.*s|%c|%3c|%%|%p]\n", "text", "right", "left", "cut", 0, "gone", 'x', 'y', (void *)0x1234);

    static const double floats[] = { 0, -0.0, 0.5, 1.5, 2.5, -1e-5, 0.0001, 99.9996, 123456.5, 999999.5, 0.1, 1e22, 0x1p-70, INFINITY, NAN };
    for (int i = 0; i < 15; i++) {
        double x = floats[i];
        printf("[%f|%.0f|%#.0f|%+09.3f|%e|%-12.2E|%g|%.3G|%.17g|%a|%.1A]\n", x, x, x, x, x, x, x, x, x, x, x);
    }
    printf("%g %#g\n", 1e100, 1.0f);

    char text[8];
    int count = snprintf(text, sizeof text, "%d apples", printf("%s", ""));
    fprintf(stdout, "%s %d %d\n", text, count, sprintf(text + 1, "%c", 0));
    return 0;
}
