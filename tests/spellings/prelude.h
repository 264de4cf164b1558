/* What each folder's main.sac starts with. */
use Array: all;
use StdIO: all;

/* `n`, but not a constant to the compiler, which would plan for tiny arrays otherwise. */
int hidden(int n)
{
    return n + CommandLine::argc() - 1;
}

/* Values in [0, 1) that depend on the position and the seed. */
noinline double[n] values(int n, int seed)
{
    return { [i] -> tod((i * i % 1009 * 7919 + i * 31 + seed * 101) % 1009) / 1009.0 | [i] < [n] };
}

inline double[d:shp] input(int[d] shp, int seed)
{
    return reshape(shp, values(prod(shp), seed));
}

inline <T> T[.] flattened(T[*] a)
{
    return reshape([prod(shape(a))], a);
}

noinline void show(String::string spelling, double[n] result)
{
    printf("%s", spelling);
    for (i = 0; i < n; i++) printf(" %.17g", result[i]);
    printf("\n");
}

/* Prints one line: the spelling's name and the elements of its result. */
#define SHOW(spelling, ...) show(#spelling, tod(flattened(spelling(__VA_ARGS__))))
