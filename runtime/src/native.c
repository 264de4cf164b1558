/* What stable Rust cannot say: setjmp, a thread-local variable that C can read, and a weak symbol. */
#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

__thread uintptr_t sac_stack_limit;

uintptr_t *sac_stack_limit_address(void) {
    return &sac_stack_limit;
}

/* Calls `body`, which may come straight back here by passing `*target` to sac_jump. */
void sac_with_jump_target(void **target, void (*body)(void *), void *env) {
    sigjmp_buf here;
    *target = &here;
    if (sigsetjmp(here, 0) == 0) body(env);
    *target = NULL;
}

_Noreturn void sac_jump(void *target) {
    siglongjmp(*(sigjmp_buf *)target, 1);
}

extern void __asan_init(void) __attribute__((weak));

bool sac_has_address_sanitizer(void) {
    return __asan_init != NULL;
}
