/* A failed assertion is a fault at its line. It prints nothing, so it needs no `stdout`. */
#undef assert
#ifdef NDEBUG
#define assert(test) ((void)0)
#else
_Noreturn void __tta_assertion_failed(void) __attribute__((nomerge));
#define assert(test) ((test) ? (void)0 : __tta_assertion_failed())
#endif
#define static_assert _Static_assert
