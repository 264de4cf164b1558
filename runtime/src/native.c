/* What stable Rust cannot say: setjmp, unwinding, another stack, a thread-local variable that C can read, and a weak
   symbol. */
#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>
#include <unwind.h>

__thread uintptr_t sac_stack_limit;

uintptr_t *sac_stack_limit_address(void) {
    return &sac_stack_limit;
}

__thread const char *sac_current_site;

const char **sac_current_site_address(void) {
    return &sac_current_site;
}

typedef struct {
    sigjmp_buf registers;
    /* It must outlast the frames that are unwound. */
    struct _Unwind_Exception exception;
} jump_target;

/* Calls `body`, which may come straight back here by passing `*target` to sac_jump or sac_unwind. */
void sac_with_jump_target(jump_target **target, void (*body)(void *), void *env) {
    jump_target here;
    *target = &here;
    if (sigsetjmp(here.registers, 0) == 0) body(env);
    *target = NULL;
}

_Noreturn void sac_jump(jump_target *target) {
    siglongjmp(target->registers, 1);
}

static _Unwind_Reason_Code stop_at_target(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                          struct _Unwind_Exception *exception, struct _Unwind_Context *frame,
                                          void *target) {
    (void)version, (void)kind, (void)exception;
    if ((actions & _UA_END_OF_STACK) || _Unwind_GetCFA(frame) > (uintptr_t)target) sac_jump(target);
    return _URC_NO_REASON;
}

/* Like sac_jump, but the frames in between run their cleanups, as far as they have tables for unwinding. */
_Noreturn void sac_unwind(jump_target *target) {
    target->exception = (struct _Unwind_Exception){0};
    _Unwind_ForcedUnwind(&target->exception, stop_at_target, target);
    sac_jump(target);
}

/* glibc documents that makecontext passes pointers whole on 64-bit processors. */
void sac_on_stack(void *lowest, size_t size, void (*body)(void *), void *env) {
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = lowest, .ss_size = size};
    inner.uc_link = &outer;
    makecontext(&inner, (void (*)(void))body, 1, env);
    swapcontext(&outer, &inner);
}

extern void __asan_init(void) __attribute__((weak));

bool sac_has_address_sanitizer(void) {
    return __asan_init != NULL;
}
