#if GROUP == 1
#include "fold_serial.h"
#else
#include "fold_parallel.h"
#endif

// Each group reduces one chunk. The totals are few, so the host combines them.
GROUP_KERNEL reduce(__global void *totals, __global const void *restrict array, long size,
                    uint chunk) {
    long start = (long)get_group_id(0) * chunk;
    __global const Element *data = (__global const Element *)array + start;
    uint count = lesser(size - start, chunk);
#if GROUP == 1
    Total total = fold_alone(data, count);
#else
    __local Total scratch[GROUP_SCRATCH];
    Total total = fold_in_group(data, count, scratch);
#endif
    if (get_local_id(0) == 0)
        ((__global Total *)totals)[get_group_id(0)] = total;
}
