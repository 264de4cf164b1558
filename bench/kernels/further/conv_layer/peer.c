#include "../further.h"

static void conv_layer(long n, float *restrict x, float *restrict w, float *restrict out) {
    long m = n - 2;
    PARALLEL FOR(so, 0, 8 * 64) FOR(i, 0, m) {
        float *restrict row = out + (so * m + i) * m;
        FOR(j, 0, m) row[j] = 0;
        FOR(k, 0, 32) FOR(j, 0, m) {
            float sum = 0;
            FOR(p, 0, 3) FOR(q, 0, 3) sum += w[((so % 64 * 32 + k) * 3 + p) * 3 + q] * x[((so / 64 * 32 + k) * n + i + p) * n + j + q];
            row[j] += sum;
        }
        FOR(j, 0, m) row[j] = fmaxf(row[j], 0);
    }
}

static float *run(long n, float *a, float *b) {
    float *out = NEW(float, 8 * 64 * (n - 2) * (n - 2));
    conv_layer(n, a, b, out);
    return out;
}

int main(int argc, char **argv) {
    long n = SIZE;
    float *a = INPUT(float, 8 * 32 * n * n, 1, x);
    float *b = INPUT(float, 64 * 32 * 9, 2, x - 0.5);
    MEASURE(run(n, a, b), 8 * 64 * (n - 2) * (n - 2));
}
