#include "../further.h"

static void matmul_int(long n, int *restrict a, int *restrict b, int *restrict c) {
    PARALLEL FOR(i, 0, n) {
        FOR(j, 0, n) c[i * n + j] = 0;
        FOR(p, 0, n) FOR(j, 0, n) c[i * n + j] += a[i * n + p] * b[p * n + j];
    }
}

static int *run(long n, int *a, int *b) {
    int *out = NEW(int, n * n);
    matmul_int(n, a, b, out);
    return out;
}

int main(int argc, char **argv) {
    long n = SIZE;
    int *a = INPUT(int, n * n, 1, 10 * x);
    int *b = INPUT(int, n * n, 2, 10 * x);
    MEASURE(run(n, a, b), n * n);
}
