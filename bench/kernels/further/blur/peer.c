#include "../further.h"

static void blur(long n, long s, float *restrict image, float *restrict w, float *restrict out) {
    long m = n - s + 1;
    PARALLEL FOR(i, 0, m) {
        FOR(j, 0, m) out[i * m + j] = 0;
        FOR(p, 0, s) FOR(q, 0, s) FOR(j, 0, m) out[i * m + j] += w[p * s + q] * image[(i + p) * n + j + q];
    }
}

static float *run(long n, float *a, float *b) {
    float *out = NEW(float, (n - 4) * (n - 4));
    blur(n, hidden(5), a, b, out);
    return out;
}

int main(int argc, char **argv) {
    long n = SIZE;
    float *a = INPUT(float, n * n, 1, x);
    float *b = INPUT(float, 25, 2, x);
    MEASURE(run(n, a, b), (n - 4) * (n - 4));
}
