/* For machines without a multiplier. */

unsigned __tta_multiply(unsigned a, unsigned b)
{
    /* The loop takes a lap for each bit of the smaller magnitude. */
    if ((int)b < 0) {
        a = -a;
        b = -b;
    }
    if (a < b) {
        unsigned smaller = a;
        a = b;
        b = smaller;
    }
    unsigned product = 0;
    for (; b; b >>= 1, a += a)
        if (b & 1)
            product += a;
    return product;
}

unsigned __tta_multiply_high(unsigned a, unsigned b)
{
    unsigned high = 0;
    for (int bit = 0; bit < 32; bit++, b >>= 1)
        high = b & 1 ? (high & a) + ((high ^ a) >> 1) : high >> 1;
    return high;
}
