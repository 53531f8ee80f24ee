/* The primes below a limit, by the sieve of Eratosthenes. */
#include <stdio.h>

#ifndef LIMIT
#define LIMIT 10000
#endif

static char is_composite[LIMIT];
int count;

int main(void)
{
    long long sum = 0;
    for (int n = 2; n < LIMIT; n++) {
        if (is_composite[n])
            continue;
        count++;
        sum += n;
        for (int multiple = 2 * n; multiple < LIMIT; multiple += n)
            is_composite[multiple] = 1;
    }
    printf("%d primes below %d, with a sum of %lld\n", count, LIMIT, sum);
    return 0;
}
