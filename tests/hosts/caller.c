/* Calls kernels.sac as a host would. It is both C and C++. */
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels.h"
#include "other.h"

enum { LONG = 100000, THREADS = 4 };

/* Constants lie in read-only memory, where a write would be a fault. */
static const double matrix[] = {1, 2, 3, 4, 5, 6};
static const int64_t wide[] = {2, 3}, tall[] = {3, 2}, six[] = {6};

static void expect_error(int status, char **message, const char *words) {
    assert(status == 1);
    if (!strstr(*message, words)) fprintf(stderr, "\"%s\" lacks \"%s\"\n", *message, words), abort();
    free(*message);
}

static void results(void) {
    saccade_double_array product, changed, scaled;
    char *message = (char *)"stale";
    assert(kernels_matmul(matrix, wide, matrix, tall, &product, &message) == 0 && message == NULL);
    const double expected[] = {22, 28, 49, 64};
    assert(product.rank == 2 && product.shape[0] == 2 && product.shape[1] == 2);
    assert(memcmp(product.data, expected, sizeof expected) == 0);

    double total, seven;
    assert(kernels_scale(product.data, product.rank, product.shape, 2, &scaled, &total, NULL) == 0);
    assert(scaled.rank == 2 && scaled.data[3] == 128 && total == 163);
    assert(kernels_set_first(matrix, six, 9, &changed, NULL) == 0 && changed.data[0] == 9 && changed.data[5] == 6);
    assert(other_seven(&seven, NULL) == 0 && seven == 7);
    int32_t chosen;
    assert(kernels_which_double1d(matrix, six, &chosen, NULL) == 0 && chosen == 1);
    kernels_free(product.owner);
    kernels_free(scaled.owner);
    kernels_free(changed.owner);
    kernels_free(NULL);
}

static void results_share_nothing(void) {
    saccade_double_array whole, row, first, second;
    saccade_int_array constant;
    assert(kernels_aliases(matrix, wide, &whole, &row, &constant, &first, &second, NULL) == 0);
    whole.data[0] = row.data[1] = first.data[0] = constant.data[0] = -1;
    assert(whole.data[1] == 2 && row.data[0] == 1 && second.data[0] == 2 && constant.data[32] == 33);
    void *owners[] = {whole.owner, row.owner, constant.owner, first.owner, second.owner};
    for (int at = 0; at < 5; at++) kernels_free(owners[at]);
}

static void errors(void) {
    const int64_t negative[] = {-1};
    saccade_double_array unused;
    double picked = 0.5;
    int32_t reached;
    char *message;
    expect_error(kernels_pick(matrix, six, 6, &picked, &message), &message, "kernels.sac:15:");
    expect_error(kernels_pick(matrix, negative, 0, &picked, &message), &message, "`a` has the extent -1");
    expect_error(kernels_pick(NULL, six, 0, &picked, &message), &message, "the data of the argument `a` is NULL");
    expect_error(kernels_scale(matrix, 33, six, 1, &unused, &picked, &message), &message, "has the rank 33");
    expect_error(kernels_matmul(matrix, wide, matrix, wide, &unused, &message), &message, "does not fit `double[k,n]`");
    expect_error(kernels_greet(-1, &message), &message, "-1 is negative");
    expect_error(kernels_depth(2000000000, &reached, &message), &message, "stack overflow");
    assert(kernels_pick(matrix, six, -1, &picked, NULL) == 1 && picked == 0.5);
}

/* Large enough to run on the pool. Every other call fails there. */
static void *gather_repeatedly(void *unused) {
    int32_t *indices = (int32_t *)calloc(LONG, sizeof *indices);
    const int64_t length[] = {LONG};
    for (int round = 0; round < 20; round++) {
        saccade_double_array result;
        char *message;
        indices[LONG - 1] = 5 + round % 2;
        int status = kernels_gather(matrix, six, indices, length, &result, &message);
        if (round % 2) {
            expect_error(status, &message, "kernels.sac:22:");
        } else {
            assert(status == 0 && result.data[0] == 0 && result.data[LONG - 1] == 12);
            kernels_free(result.owner);
        }
    }
    free(indices);
    return unused;
}

static void structs_and_strings(void) {
    const int32_t numbers[] = {4, 5};
    const int64_t two[] = {2}, place[] = {3};
    saccade_string_array title;
    saccade_double_array position;
    saccade_int_array list;
    double mass;
    assert(kernels_retitled("a", 2.5, matrix, place, numbers, two, "b", &title, &mass, &position, &list, NULL) == 0);
    assert(strcmp(title.data, "ab") == 0 && mass == 2.5 && position.data[2] == matrix[2] && list.data[1] == 5);
    kernels_free(title.owner);
    kernels_free(position.owner);
    kernels_free(list.owner);
    assert(kernels_retitled("a", 2.5, matrix, two, numbers, two, "b", &title, &mass, &position, &list, NULL) == 1);
}

static void *everything(void *unused) {
    structs_and_strings();
    results();
    results_share_nothing();
    errors();
    return gather_repeatedly(unused);
}

static void threads(void) {
    pthread_t started[THREADS];
    for (int at = 0; at < THREADS; at++) assert(pthread_create(&started[at], NULL, everything, NULL) == 0);
    for (int at = 0; at < THREADS; at++) assert(pthread_join(started[at], NULL) == 0);
}

static void forked(void) {
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        gather_repeatedly(NULL);
        _exit(0);
    }
    int status;
    assert(waitpid(child, &status, 0) == child && status == 0);
}

int main(void) {
    everything(NULL);
    threads();
    forked();
    return 0;
}
