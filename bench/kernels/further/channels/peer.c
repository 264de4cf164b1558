#include "../further.h"

static long clamp(long at, long n) { return at < 0 ? 0 : at < n ? at : n - 1; }

static void channels(long n, long c, float *restrict image, float *restrict w, float *restrict out) {
    PARALLEL FOR(i, 0, n) {
        float *restrict own = out + i * n * c, *rows[5];
        FOR(p, 0, 5) rows[p] = image + clamp(i + p - 2, n) * n * c;
        _Pragma("omp simd") FOR(k, 2 * c, (n - 2) * c) {
            float sum = 0;
            _Pragma("GCC unroll 5") FOR(p, 0, 5) _Pragma("GCC unroll 5") FOR(q, 0, 5) sum += w[p * 5 + q] * rows[p][k + (q - 2) * c];
            own[k] = sum;
        }
        FOR(edge, 0, 4) FOR(k, 0, c) {
            long j = edge < 2 ? edge : n - 4 + edge;
            own[j * c + k] = 0;
            FOR(p, 0, 5) FOR(q, 0, 5) own[j * c + k] += w[p * 5 + q] * rows[p][clamp(j + q - 2, n) * c + k];
        }
    }
}

static float *run(long n, float *a, float *b) {
    float *out = NEW(float, n * n * 3);
    channels(n, hidden(3), a, b, out);
    return out;
}

int main(int argc, char **argv) {
    long n = SIZE;
    float *a = INPUT(float, n * n * 3, 1, x);
    float *b = INPUT(float, 25, 2, x);
    MEASURE(run(n, a, b), n * n * 3);
}
