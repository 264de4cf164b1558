#include "scenario.h"
#include <sys/wait.h>
#include <ucontext.h>

int64_t recurse(int64_t depth);

static void forget_one(void *live) { --*(atomic_int *)live; }

static sac_array tracked(atomic_int *live) {
    ++*live;
    return sac_adopt(live, forget_one);
}

static void leak_then_fail(void *live, int64_t first, int64_t last) {
    for (int64_t block = first; block < last; block++) {
        tracked(live);
        sac_allocate(block % 10 ? block : 100000, 8, NULL);
        if (block == 0) usleep(500);
        if (block >= 40) fail_at_block(block);
    }
}

static void fail_to_close(void *object) { sac_fail(NULL, object, NULL, 0); }

static void failing_call(void *live) {
    sac_adopt("cannot close", fail_to_close);
    tracked(live);
    sac_parallel(leak_then_fail, live, 64, MUCH_WORK, false);
}

typedef struct { atomic_int live; sac_array array, object; } results;

static void succeeding_call(void *env) {
    results *out = env;
    out->object = tracked(&out->live);
    out->array = sac_allocate(1, 8, NULL);
    *(int64_t *)out->array.data = 42;
}

static void *call_repeatedly(void *env) {
    for (int round = 0; round < 30; round++) {
        results earlier = {0};
        atomic_int live = 0;
        char *message = NULL;
        assert(sac_call(succeeding_call, &earlier, &message) == 0 && !message);
        assert(sac_call(failing_call, &live, &message) == 1);
        assert(strcmp(message, "a.sac:7:3: error: block 40 failed") == 0);
        free(message);
        assert(live == 0 && earlier.live == 1 && *(int64_t *)earlier.array.data == 42);
        sac_release(earlier.array);
        sac_release(earlier.object);
        assert(earlier.live == 0);
    }
    return env;
}

static void nested_calls(void *env) {
    results outer = {0};
    succeeding_call(&outer);
    call_repeatedly(env);
    assert(outer.live == 1);
    sac_release(outer.array);
    sac_release(outer.object);
}

static int32_t nested(void) { return sac_call(nested_calls, NULL, NULL); }

static int32_t concurrent(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, call_repeatedly, NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    return 0;
}

static void meet(void *arrived, int64_t first, int64_t last) {
    *(atomic_int *)arrived += last - first;
    while (*(atomic_int *)arrived < 2) usleep(100);
}

static void need_two_threads(void *env) { sac_parallel(meet, env, 2, MUCH_WORK, false); }

static int32_t forking(void) {
    pthread_t busy;
    call_repeatedly(NULL);
    pthread_create(&busy, NULL, call_repeatedly, NULL);
    for (int round = 0; round < 10; round++) {
        if (fork() == 0) {
            alarm(60);
            call_repeatedly(NULL);
            _exit(sac_call(need_two_threads, &(atomic_int){0}, NULL));
        }
        usleep(1000);
    }
    for (int status; wait(&status) > 0;) assert(status == 0);
    return pthread_join(busy, NULL);
}

static void run_away(void *env) { *(int64_t *)env = recurse(-1); }

static int32_t runaway(void) {
    char *message;
    assert(sac_call(run_away, &(int64_t){0}, &message) == 1);
    puts(message);
    free(message);
    return 0;
}

static void run_deep(void *env) { *(int64_t *)env = recurse(1000); }

static void task(void) {
    int64_t depth = 0;
    assert(sac_call(run_deep, &depth, NULL) == 0 && depth == 1000);
    runaway();
}

/* Its stack is far too small for either recursion. */
static int32_t coroutine(void) {
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = malloc(64 << 10), .ss_size = 64 << 10};
    inner.uc_link = &outer;
    makecontext(&inner, task, 0);
    swapcontext(&outer, &inner);
    return sac_call(run_deep, &(int64_t){0}, NULL);
}

enum { PIECES = 500 };

static void make_pieces(void *pieces) {
    for (int piece = 0; piece < PIECES; piece++) {
        int64_t bytes = piece == 0 ? 50 << 20 : 100000;
        ((sac_array *)pieces)[piece] = sac_allocate(bytes, 1, NULL);
        memset(((sac_array *)pieces)[piece].data, piece, bytes);
    }
    need_two_threads(&(atomic_int){0});
}

static int32_t resting(void) {
    long before = resident_megabytes();
    for (int round = 0; round < 2; round++) {
        sac_array pieces[PIECES];
        assert(sac_call(make_pieces, pieces, NULL) == 0 && resident_megabytes() > before + 90);
        for (int piece = 0; piece < PIECES; piece++)
            if (piece != 77) sac_release(pieces[piece]);
        if (round == 0) sac_rest();
        for (alarm(60); resident_megabytes() > before + 20 || process_status("Threads: %ld") > 2 - round;) usleep(10000);
        assert(((char *)pieces[77].data)[99999] == 77);
    }
    return 0;
}

SCENARIOS(PROGRAM(nested), HOST(concurrent), HOST(forking), HOST(runaway), HOST(coroutine), HOST(resting))
