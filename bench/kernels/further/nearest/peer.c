#include "../further.h"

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

static double *run(long n, double *a, double *b) {
    double *out = NEW(double, n);
    nearest(n, hidden(16), a, b, out);
    return out;
}

int main(int argc, char **argv) {
    long n = SIZE;
    double *a = INPUT(double, n * 16, 1, x);
    double *b = INPUT(double, 256 * 16, 2, x * 0.9);
    MEASURE(run(n, a, b), n);
}
