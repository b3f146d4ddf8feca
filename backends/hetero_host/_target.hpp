// This machine as a target for OpenCL C. A thread runs one work-group at a time. Where a kernel with
// barriers could not be split, its work-items are fibers.

#undef _FORTIFY_SOURCE  // its longjmp refuses to change stacks
#include <setjmp.h>
#include <stddef.h>
#include <ucontext.h>

extern "C" int printf(const char *, ...);

#define HETERO_FUNCTION static inline
#define HETERO_CONSTANT static const
// In the default model, g++ folds a constant index into a 32-bit field, where it may fail to link.
#define HETERO_LOCAL static thread_local __attribute__((tls_model("global-dynamic")))
#define HETERO_UNROLL(pragma)
#if defined(__FMA__) || defined(__aarch64__)
#define HETERO_FAST_FMA 1
#else
#define HETERO_FAST_FMA 0
#endif
#define HETERO_ITEM_LOOP(is_independent) HETERO_ITEM_LOOP_##is_independent
#ifdef __clang__
#define HETERO_ITEM_LOOP_0
#define HETERO_ITEM_LOOP_1 _Pragma("clang loop vectorize(assume_safety)")
#else
// Unrolling what is left after the last whole vector would double the time of a build.
#define HETERO_ITEM_LOOP_0 _Pragma("GCC unroll 1")
#define HETERO_ITEM_LOOP_1 _Pragma("GCC ivdep") HETERO_ITEM_LOOP_0
#endif

struct hetero_item;

namespace hetero_host {

struct Range { size_t dimensions, size[3], offset[3], group[3], groups[3]; };

// Mirrors Launch in _kernel.py. All the threads that run one launch share it.
struct Launch {
    Range range;
    size_t groups_per_claim, fibers, stack_bytes;
    // Runs a box of work-items with these three sizes, whose corner is `first`.
    void (*run_box)(const hetero_item *first, const size_t *sizes, const char *arguments,
                    char *local);
    const char *arguments;
    size_t next_group, local_bytes;
};

struct Thread;
struct Fiber {
    jmp_buf context;
    Fiber *previous, *next;  // a ring of those that have not finished the group
    Thread *thread;
    size_t index, local_id[3];
};

constexpr size_t MAX_FIBERS = 1024;
static inline void meet_group(Fiber *self);

// Unlike swapcontext, this makes no system call.
__attribute__((noinline)) static void switch_fibers(Fiber *from, Fiber *to) {
    if (!_setjmp(from->context)) _longjmp(to->context, 1);
}

template <class T> static inline T load(const char *address) {
    T value;
    __builtin_memcpy((void *)&value, address, sizeof value);
    return value;
}

}  // namespace hetero_host

// It holds values, not pointers, so that a kernel's stores cannot alias them.
struct hetero_item {
    hetero_host::Range range;
    size_t id[3], origin[3], group[3];
    hetero_host::Fiber *fiber;

    unsigned work_dim() const { return range.dimensions; }
    size_t global_id(unsigned d) const { return id[d]; }
    size_t global_size(unsigned d) const { return range.size[d]; }
    size_t global_offset(unsigned d) const { return range.offset[d]; }
    size_t local_id(unsigned d) const { return id[d] - origin[d]; }
    size_t local_size(unsigned d) const { return range.group[d]; }
    size_t group_id(unsigned d) const { return group[d]; }
    size_t num_groups(unsigned d) const { return range.groups[d]; }
    void barrier() const { hetero_host::meet_group(fiber); }
    void fence(bool global) const { if (global) __atomic_thread_fence(__ATOMIC_SEQ_CST); }

    hetero_item moved(size_t x, size_t y, size_t z) const {
        hetero_item other = *this;
        other.id[0] += x, other.id[1] += y, other.id[2] += z;
        return other;
    }
};

template <class T> HETERO_FUNCTION T hetero_compare_exchange(T *address, T expected, T desired) {
    return __sync_val_compare_and_swap(address, expected, desired);
}

template <class T> HETERO_FUNCTION T hetero_fetch_add(T *address, T value) {
    return __sync_fetch_and_add(address, value);
}

// Only one thread sees a group's __local memory.
#define HETERO_LOCAL_ATOMIC(name, result)                                          \
    template <class T> HETERO_FUNCTION T hetero_local_##name(T *address, T value) { \
        T old = *address;                                                          \
        *address = result;                                                         \
        return old;                                                                \
    }
HETERO_LOCAL_ATOMIC(add, old + value)
HETERO_LOCAL_ATOMIC(xchg, value)
HETERO_LOCAL_ATOMIC(min, value < old ? value : old)
HETERO_LOCAL_ATOMIC(max, old < value ? value : old)
HETERO_LOCAL_ATOMIC(and, old & value)
HETERO_LOCAL_ATOMIC(or, old | value)
HETERO_LOCAL_ATOMIC(xor, old ^ value)

namespace hetero_host {

struct Thread {
    Launch launch, *shared;
    char *local, *stacks;
    hetero_item corner;  // the first work-item of the current group
    Fiber scheduler;
    unsigned running[MAX_FIBERS / 32];  // a bit for each fiber that has not finished the group
    size_t unfinished, at_barrier, barriers_passed;
};

// Sub-groups take turns among themselves, so a fiber may be woken before all have come.
static inline void meet_group(Fiber *self) {
    Thread &thread = *self->thread;
    const size_t passed = thread.barriers_passed;
    thread.at_barrier++;
    do switch_fibers(self, self->next);
    while (thread.barriers_passed == passed && thread.at_barrier < thread.unfinished);
    if (thread.barriers_passed == passed) thread.barriers_passed++, thread.at_barrier = 0;
}

// Each fiber sits just above its own stack.
static Fiber *fiber_at(const Thread &thread, size_t i) {
    return (Fiber *)(thread.stacks + (i + 1) * thread.launch.stack_bytes) - 1;
}

static void run_as_fibers(Thread &thread) {
    Fiber *previous = fiber_at(thread, thread.launch.fibers - 1);
    for (size_t i = 0; i < thread.launch.fibers; i++) {
        Fiber *fiber = previous->next = fiber_at(thread, i);
        fiber->previous = previous;
        previous = fiber;
        thread.running[i / 32] |= 1u << i % 32;
    }
    thread.unfinished = thread.launch.fibers;
    switch_fibers(&thread.scheduler, previous->next);
}

// A group that the kernel cannot see need not divide the range, so it is clipped.
static void run_group(Thread &thread) {
    const Launch &launch = thread.launch;
    hetero_item &corner = thread.corner;
    size_t sizes[3];
    for (int d = 0; d < 3; d++) {
        size_t start = corner.group[d] * launch.range.group[d], left = launch.range.size[d] - start;
        corner.id[d] = corner.origin[d] = launch.range.offset[d] + start;
        sizes[d] = left < launch.range.group[d] ? left : launch.range.group[d];
    }
    if (launch.fibers == 1) launch.run_box(&corner, sizes, launch.arguments, thread.local);
    else run_as_fibers(thread);
}

// Claims and runs groups until none is left.
__attribute__((noinline)) static void run_groups(Thread &thread) {
    const size_t *groups = thread.launch.range.groups, step = thread.launch.groups_per_claim;
    const size_t total = groups[0] * groups[1] * groups[2];
    size_t *at = thread.corner.group;
    for (size_t first; (first = __sync_fetch_and_add(&thread.shared->next_group, step)) < total;) {
        at[0] = first % groups[0];
        at[1] = first / groups[0] % groups[1];
        at[2] = first / groups[0] / groups[1];
        for (size_t index = first; index < first + step && index < total; index++) {
            run_group(thread);
            for (int d = 0; d < 3 && ++at[d] == groups[d]; d++) at[d] = 0;
        }
    }
}

static thread_local Fiber *starting;  // makecontext cannot pass a pointer

// A lone fiber is there for its stack, which is as large as the kernel needs.
static void fiber_main() {
    Fiber *self = starting;
    Thread &thread = *self->thread;
    thread.corner.fiber = self;
    if (thread.launch.fibers == 1) thread.running[0] = 1, run_groups(thread);
    for (const size_t one[3] = {1, 1, 1};;) {
        switch_fibers(self, self->next == self ? &thread.scheduler : self->next);
        const size_t *id = self->local_id;
        hetero_item item = thread.corner.moved(id[0], id[1], id[2]);
        item.fiber = self;
        thread.launch.run_box(&item, one, thread.launch.arguments, thread.local);
        thread.running[self->index / 32] &= ~(1u << self->index % 32);
        thread.unfinished--;
        self->previous->next = self->next;
        self->next->previous = self->previous;
    }
}

__attribute__((noinline)) static void start_fiber(Thread &thread, size_t i) {
    const size_t *group = thread.launch.range.group;
    Fiber *fiber = starting = fiber_at(thread, i);
    fiber->next = fiber;
    fiber->thread = &thread;
    fiber->index = i;
    fiber->local_id[0] = i % group[0];
    fiber->local_id[1] = i / group[0] % group[1];
    fiber->local_id[2] = i / group[0] / group[1];
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = thread.stacks + i * thread.launch.stack_bytes;
    context.uc_stack.ss_size = thread.launch.stack_bytes - sizeof(Fiber);
    context.uc_link = nullptr;
    makecontext(&context, fiber_main, 0);
    if (!_setjmp(thread.scheduler.context)) setcontext(&context);
}

// At the end the fibers are simply abandoned.
extern "C" void hetero_host_run(Launch *shared, char *local, char *stacks) {
    Thread thread{*shared, shared, local, stacks, {shared->range}};
    for (size_t i = 0; i < thread.launch.fibers; i++) start_fiber(thread, i);
    if (thread.launch.fibers > 1) run_groups(thread);
}

}  // namespace hetero_host
