// Each group counts a chunk: in local memory if it is given room for the bins, else in `counts`.

#include "common/alarm.h"

#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
INLINE void add_to(__global long *count, uint amount) { atom_add(count, (long)amount); }
#else
INLINE void add_to(__global long *count, uint amount) {
    __global uint *halves = (__global uint *)count;
    if (atomic_add(halves, amount) + amount < amount)
        atomic_inc(halves + 1);
}
#endif

#if GROUP == 1
#define INCREMENT(count) ++*(count)
#define BATCH 1
#else
#define INCREMENT atomic_inc
#define BATCH 16
#endif

// A negative value becomes huge.
#define VISIT(element, index, action) { \
        ulong value = LOAD(element);    \
        if (value < bins) action        \
        else outside = index;           \
    }

// A batch of loads is under way before `action` has the first.
#define FOR_EACH_VALUE(action)                                            \
    uint start = item;                                                    \
    for (; start + (BATCH - 1) * GROUP < count; start += BATCH * GROUP) { \
        ELEMENT batch[BATCH];                                             \
        UNROLLED (uint i = 0; i < BATCH; i++)                             \
            batch[i] = data[start + i * GROUP];                           \
        UNROLLED (uint i = 0; i < BATCH; i++)                             \
            VISIT(batch[i], start + i * GROUP, action)                    \
    }                                                                     \
    for (; start < count; start += GROUP)                                 \
        VISIT(data[start], start, action)

GROUP_KERNEL bincount(__global long *counts, __global uchar *alarm,
                      __global const ELEMENT *restrict data, long size, uint chunk, ulong bins,
                      __local uint *own_counts, int has_room) {
    long first = (long)get_group_id(0) * chunk;
    uint item = get_local_id(0), count = lesser(size - first, chunk), outside = count;
    data += first;
    if (has_room) {
        for (uint bin = item; bin < bins; bin += GROUP)
            own_counts[bin] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_EACH_VALUE({ INCREMENT(own_counts + (uint)value); })
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint bin = item; bin < bins; bin += GROUP)
            if (own_counts[bin])
                add_to(counts + bin, own_counts[bin]);
    } else {
        // Equal values in a row are added at once, since atomics on one address take turns.
        ulong latest = 0;
        uint run = 0;
        FOR_EACH_VALUE({
            if (value != latest && run)
                add_to(counts + latest, run);
            run = value == latest ? run + 1 : 1;
            latest = value;
        })
        if (run)
            add_to(counts + latest, run);
    }
    if (outside < count)
        sound_alarm(alarm, first + outside, LOAD(data[outside]), bins);
}
