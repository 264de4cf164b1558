/* Prints whether forward mode, reverse mode and central differences agree on a function at a point. */
use Array: all;
use StdIO: all;
use Derivative: all;
use Elementary: all;

noinline double[.] wiggle(int n, int seed) { return { [i] -> sin(tod(i * i + 7 * seed + 3 * i * seed)) | [i] < [n] }; }

inline double[*] wiggle_like(double[*] a, int seed) { return reshape(shape(a), wiggle(prod(shape(a)), seed)); }

noinline void judge(String::string name, double forward, double reverse, double difference)
{
    size = abs(forward) + 1e-3;
    if (abs(forward - reverse) < 1e-9 * size && abs(forward - difference) < 1e-5 * size && forward != 0.0) {
        printf("%s agrees\n", name);
    } else {
        printf("%s: forward %.12g, reverse %.12g, differences %.12g\n", name, forward, reverse, difference);
    }
}

noinline double[*] plain(double[*] f(double[*]), double[*] x) { return f(x); }

inline void agree(String::string name, double[*] f(double[*]), double[*] x)
{
    dx = wiggle_like(x, 1);
    y, dy = jvp(f, x, dx);
    weights = wiggle_like(y, 2);
    y, g = vjp(f, x, weights);
    difference = (plain(f, x + 1e-6 * dx) - plain(f, x - 1e-6 * dx)) / 2e-6;
    judge(name, sum(dy * weights), sum(g * dx), sum(difference * weights));
}
