/* A call to one of these is written out in place. The functions exist so that they have addresses. */

int __tta_putchar(int), __tta_getchar(void);
_Noreturn void __tta_exit(int), __tta_abort(void);

int putchar(int c) { return __tta_putchar(c); }
int getchar(void) { return __tta_getchar(); }
void exit(int code) { __tta_exit(code); }
void abort(void) { __tta_abort(); }

int *__tta_errno(void)
{
    static int number;
    return &number;
}
