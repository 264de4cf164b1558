#include "peer.h"

static int *primes(long n) {
    char *prime = memset(NEW(char, n), 1, n);
    int *counts = NEW(int, n / 1000);
    prime[0] = prime[1] = 0;
    for (long p = 2; p * p < n; p++) {
        if (!prime[p]) continue;
        if (n / p > 2000 && n > 100000) {
#pragma omp parallel for
            for (long k = p * p; k < n; k += p) prime[k] = 0;
        } else {
            for (long k = p * p; k < n; k += p) prime[k] = 0;
        }
    }
#pragma omp parallel for if (n > 100000)
    for (long b = 0; b < n / 1000; b++) {
        int count = 0;
        for (long k = 0; k < 1000; k++) count += prime[1000 * b + k];
        counts[b] = count;
    }
    free(prime);
    return counts;
}

int main(int argc, char **argv) {
    long n = SIZE;
    MEASURE(primes(n), n / 1000);
}
