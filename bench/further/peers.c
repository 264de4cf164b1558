/* The further kernels in C with OpenMP: good loop order, no intrinsics. The two small ones are plain loops on one thread.
   Usage: peers KERNEL SIZE REPEATS. Exits 77 for a kernel it lacks. */
#include <malloc.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FOR(i, lo, hi) for (long i = (lo); i < (hi); i++)
#define PARALLEL _Pragma("omp parallel for")
#define INPUT(type, count, seed, value) ({                                                    \
    type *made = malloc((count) * sizeof(type));                                              \
    FOR(i, 0, count) { double x = (i % 1009 * 7919 + i / 1009 * 31 + seed * 101) % 1009 / 1009.0; made[i] = value; } \
    made; })

/* Sizes that the SaC kernels, too, learn only at run time. */
static volatile long four = 4, five = 5, sixteen = 16, hundred = 100;

static void matmul_int(long n, int *restrict a, int *restrict b, int *restrict c) {
    PARALLEL FOR(i, 0, n) {
        FOR(j, 0, n) c[i * n + j] = 0;
        FOR(p, 0, n) FOR(j, 0, n) c[i * n + j] += a[i * n + p] * b[p * n + j];
    }
}

static void blur(long n, long s, float *restrict image, float *restrict w, float *restrict out) {
    long m = n - s + 1;
    PARALLEL FOR(i, 0, m) {
        FOR(j, 0, m) out[i * m + j] = 0;
        FOR(p, 0, s) FOR(q, 0, s) FOR(j, 0, m) out[i * m + j] += w[p * s + q] * image[(i + p) * n + j + q];
    }
}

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

static void layer_norm(long m, long n, float *restrict x, float *restrict out) {
    PARALLEL FOR(i, 0, m) {
        float mean = 0, spread = 0;
        FOR(j, 0, n) mean += x[i * n + j];
        mean /= n;
        FOR(j, 0, n) spread += (x[i * n + j] - mean) * (x[i * n + j] - mean);
        FOR(j, 0, n) out[i * n + j] = fabsf((x[i * n + j] - mean) / sqrtf(spread / n + 0.001f));
    }
}

static void gemver(long n, double *restrict a, double *restrict u, double *restrict v, double *restrict out) {
    double *restrict b = malloc(n * n * 8), *x = calloc(n, 8);
#pragma omp parallel for reduction(+ : x[:n])
    FOR(i, 0, n) FOR(j, 0, n) x[j] += u[i] * (b[i * n + j] = a[i * n + j] + u[i] * v[j] + v[i] * u[j]);
    PARALLEL FOR(i, 0, n) {
        double sum = 0;
        FOR(j, 0, n) sum += b[i * n + j] * x[j];
        out[i] = sum;
    }
    free(b), free(x);
}

static void elimination(long n, double *a) {
    FOR(k, 0, n - 1) {
        PARALLEL FOR(i, k + 1, n) {
            double factor = a[i * n + k] / a[k * n + k], *restrict row = a + i * n, *restrict pivot = a + k * n;
            FOR(j, k + 1, n) row[j] -= factor * pivot[j];
        }
    }
}

static void floyd(long n, int *d) {
    FOR(k, 0, n) {
        PARALLEL FOR(i, 0, n) {
            int first = d[i * n + k], *restrict row = d + i * n, *restrict via = d + k * n;
            if (i != k) FOR(j, 0, n) row[j] = row[j] < first + via[j] ? row[j] : first + via[j];
        }
    }
}

static void generation(long n, int *restrict old, int *restrict new) {
    PARALLEL FOR(i, 0, n) {
        int *up = old + (i + n - 1) % n * n, *row = old + i * n, *down = old + (i + 1) % n * n;
#define CELL(j, left, right) { int around = up[left] + up[j] + up[right] + row[left] + row[right] + down[left] + down[j] + down[right]; \
    new[i * n + j] = (around == 3) | ((around == 2) & (row[j] == 1)); }
        CELL(0, n - 1, 1)
#pragma omp simd
        FOR(j, 1, n - 1) CELL(j, j - 1, j + 1)
        CELL(n - 1, n - 2, 0)
    }
}

static void nearest(long n, long d, double *restrict points, double *restrict centres, double *restrict out) {
    PARALLEL FOR(i, 0, n) {
        double least = 1e300;
        FOR(c, 0, 256) {
            double sum = 0;
            FOR(p, 0, d) sum += (points[i * d + p] - centres[c * d + p]) * (points[i * d + p] - centres[c * d + p]);
            least = fmin(least, sum);
        }
        out[i] = least;
    }
}

static void small_product(long s, double *restrict x, double *restrict a, double *restrict y) {
    FOR(i, 0, s) FOR(j, 0, s) {
        double sum = 0;
        FOR(p, 0, s) sum += x[i * s + p] * a[p * s + j];
        y[i * s + j] = 0.1 + sum;
    }
}

static void small_loops(long n, long s, double *restrict x) {
    FOR(t, 0, n) {
        double sum = 0;
        FOR(i, 0, s) sum += x[i];
        FOR(i, 0, s) x[i] = 0.5 * x[i] + 1 / (1 + sum);
    }
}

#define KERNEL(name, type, count, setup, ...)                             \
    if (!strcmp(argv[1], name)) {                                         \
        double best = 1e30, total = 0;                                    \
        type *a = 0, *b = 0, *c = 0;                                      \
        setup;                                                            \
        FOR(repeat, 0, atoi(argv[3])) {                                   \
            double start = omp_get_wtime();                               \
            type *out = malloc((count) * sizeof(type));                   \
            __VA_ARGS__;                                                  \
            best = fmin(best, omp_get_wtime() - start), total = 0;        \
            FOR(i, 0, count) total += (double)out[i] * (1 + i % 7);       \
            free(out);                                                    \
        }                                                                 \
        return printf("seconds %.6f\nchecksum %.12e\n", best, total) < 0; \
    }

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    mallopt(M_MMAP_MAX, 0), mallopt(M_TRIM_THRESHOLD, -1); /* keep freed memory: later repeats meet no page faults */
    long n = atol(argv[2]), n2 = n * n;
    KERNEL("matmul_int", int, n2, (a = INPUT(int, n2, 1, 10 * x), b = INPUT(int, n2, 2, 10 * x)), matmul_int(n, a, b, out))
    KERNEL("blur", float, (n - 4) * (n - 4), (a = INPUT(float, n2, 1, x), b = INPUT(float, 25, 2, x)), blur(n, five, a, b, out))
    KERNEL("channels", float, n2 * 3, (a = INPUT(float, n2 * 3, 1, x), b = INPUT(float, 25, 2, x)), channels(n, five - 2, a, b, out))
    KERNEL("conv_layer", float, 8 * 64 * (n - 2) * (n - 2),
           (a = INPUT(float, 8 * 32 * n2, 1, x), b = INPUT(float, 64 * 32 * 9, 2, x - 0.5)), conv_layer(n, a, b, out))
    KERNEL("layer_norm", float, n * 1000, a = INPUT(float, n * 1000, 1, x), layer_norm(n, 1000, a, out))
    KERNEL("gemver", double, n, (a = INPUT(double, n2, 1, x), b = INPUT(double, n, 2, x), c = INPUT(double, n, 3, x)),
           gemver(n, a, b, c, out))
    KERNEL("elimination", double, n2, a = INPUT(double, n2, 1, x + (i % (n + 1) ? 0 : n)), elimination(n, memcpy(out, a, n2 * 8)))
    KERNEL("floyd", int, n2, a = INPUT(int, n2, 1, 1 + (int)(1000 * x)), floyd(n, memcpy(out, a, n2 * 4)))
    KERNEL("life", int, n2, (a = INPUT(int, n2, 1, x < 0.4), b = malloc(n2 * 4)),
           FOR(t, 0, 25) generation(n, t ? out : a, b), generation(n, b, out))
    KERNEL("nearest", double, n, (a = INPUT(double, n * 16, 1, x), b = INPUT(double, 256 * 16, 2, x * 0.9)), nearest(n, sixteen, a, b, out))
    KERNEL("small_products", double, 16, (a = INPUT(double, 16, 1, 0.2 * x), b = malloc(16 * 8)), long s = four;
           FOR(t, 0, n / 2) small_product(s, t ? out : a, a, b), small_product(s, b, a, out))
    KERNEL("small_loops", double, 100, a = INPUT(double, 100, 1, x), small_loops(n, hundred, memcpy(out, a, 100 * 8)))
    return 77;
}
