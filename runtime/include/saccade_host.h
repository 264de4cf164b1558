/* How arguments and results cross between a host and a library's exported functions. */
#ifndef SACCADE_HOST_H
#define SACCADE_HOST_H

#include "saccade_support.h"

enum { SAC_MAX_RANK = 32 };

/* A scalar has rank 0. */
typedef struct {
    const void *data;
    int64_t rank;
    const int64_t *shape;
    /* In bytes; NULL if the array is dense, row-major and aligned. */
    const int64_t *strides;
    /* The call may write over it, and results may lie in it. Otherwise it is only read. */
    bool is_lent;
} sac_input;

typedef struct {
    /* Holds a result that is declared a scalar; the other fields hold any other. */
    uint64_t scalar[2];
    sac_array array;
    int64_t rank, count;
    int64_t shape[SAC_MAX_RANK];
} sac_output;

typedef struct {
    const sac_input *inputs;
    sac_output *outputs;
} sac_frame;

/* The status and the message are those of sac_call. */
typedef int sac_adapter(sac_frame *frame, char **message);

/* Without an owner, an array is never written or freed. */
static inline sac_array sac_borrow(const void *data) {
    return (sac_array){NULL, (void *)data};
}

__attribute__((noreturn, cold, unused))
static void sac_refuse_input(const char *message, const char *name, int64_t number, const char *site) {
    sac_fail(site, message, (sac_value[]){{SAC_STRING, 0, {.p = name}}, {SAC_I64, 0, {.i = number}}}, 2);
}

/* Gives the number of elements. */
static inline int64_t sac_check_input(const sac_input *input, const char *name, const char *site) {
    if (input->rank < 0 || input->rank > SAC_MAX_RANK)
        sac_refuse_input("the argument `{}` has the rank {}, not one from 0 to 32", name, input->rank, site);
    if (input->rank > 0 && !input->shape) sac_refuse_input("the shape of the argument `{}` is NULL", name, 0, site);
    int64_t count = 1;
    for (int64_t axis = 0; axis < input->rank; axis++) {
        int64_t extent = input->shape[axis];
        if (extent < 0 || extent > INT32_MAX)
            sac_refuse_input("the argument `{}` has the extent {}, not one from 0 to 2^31 - 1", name, extent, site);
        count = sac_times(count, extent);
    }
    if (count < 0) sac_refuse_input("the size of the argument `{}` overflows", name, 0, site);
    if (count > 0 && !input->data) sac_refuse_input("the data of the argument `{}` is NULL", name, 0, site);
    return count;
}

/* For a parameter of any rank, which takes its elements as one vector and its shape as another. */
static inline int64_t sac_flatten_input(const sac_input *input, int32_t *shape, const char *name, const char *site) {
    int64_t count = sac_check_input(input, name, site);
    if (count > INT32_MAX)
        sac_refuse_input("the argument `{}` has {} elements, too many for a type of open rank", name, count, site);
    for (int64_t axis = 0; axis < input->rank; axis++) shape[axis] = (int32_t)input->shape[axis];
    return count;
}

/* The elements, copied only if their layout is not ours or, as NumPy allows, true is a byte other than 1. */
static inline sac_array sac_take_input(const sac_input *input, int64_t count, int64_t size, bool is_bool,
                                       const char *site) {
    if (!input->strides && (!is_bool || sac_are_booleans(input->data, count)))
        return input->is_lent ? sac_adopt((void *)input->data, NULL) : sac_borrow(input->data);
    sac_array copy = sac_allocate(count, size, site);
    if (input->strides) sac_gather(copy.data, input->data, input->rank, input->shape, input->strides, size);
    else sac_copy_array(copy.data, input->data, count * size);
    if (is_bool) sac_make_booleans(copy.data, count);
    return copy;
}

static inline void sac_free_text(void *text) {
    __builtin_free(text);
}

/* An external may change a string in place, or free it. */
static inline sac_array sac_take_text(const sac_input *input, const char *name, const char *site) {
    if (!input->data) sac_refuse_input("the argument `{}` is NULL", name, 0, site);
    char *copy = __builtin_strdup(input->data);
    if (!copy) sac_fail(site, "out of memory", NULL, 0);
    return sac_adopt(copy, sac_free_text);
}

/* The host may write to a result, so one that is an argument, a constant or another result is copied. */
static inline void sac_deliver(sac_output *output, int64_t rank, const int64_t *shape, sac_array array, int64_t size,
                               const char *site) {
    output->rank = rank;
    output->count = 1;
    for (int64_t axis = 0; axis < rank; axis++) {
        output->shape[axis] = shape[axis];
        output->count = sac_times(output->count, shape[axis]);
    }
    output->array = sac_is_unique(array) ? array : sac_duplicate(array, output->count, size, site);
}

static inline void sac_deliver_flat(sac_output *output, int64_t rank, sac_array extents, int64_t count,
                                    sac_array elements, int64_t size, const char *site) {
    (void)count;
    if (rank > SAC_MAX_RANK) sac_fail(site, "a result has more than 32 axes", NULL, 0);
    int64_t shape[SAC_MAX_RANK];
    for (int64_t axis = 0; axis < rank; axis++) shape[axis] = ((const int32_t *)extents.data)[axis];
    sac_release(extents);
    sac_deliver(output, rank, shape, elements, size, site);
}

/* Gives a vector of the characters, which a NUL follows. */
static inline void sac_deliver_text(sac_output *output, sac_array text, const char *site) {
    const char *characters = text.data ? text.data : "";
    int64_t length = (int64_t)__builtin_strlen(characters);
    sac_deliver(output, 1, &length, sac_duplicate(sac_borrow(characters), length + 1, 1, site), 1, site);
    sac_release(text);
}

/* Fills one of the array types of a library's header. */
#define SAC_STORE_ARRAY(result, output)                                                                \
    do {                                                                                               \
        *(result) = (__typeof__(*(result))){(output).array.data, (int)(output).rank, {0}, (output).array.owner}; \
        sac_copy((result)->shape, (output).shape, (output).rank * (int64_t)sizeof(int64_t));           \
    } while (0)

#endif
