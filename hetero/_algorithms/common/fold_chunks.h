#if GROUP == 1
#include "fold_serial.h"
#else
#include "fold_parallel.h"
#endif

// Each group reduces one chunk. With `results`, that is the whole array.
GROUP_KERNEL fold_chunks(__global uchar *totals, __global uchar *results, long size,
                         uint chunk SOURCE) {
    long first = (long)get_group_id(0) * chunk;
    uint count = lesser(size - first, chunk);
#if GROUP == 1
    Total total = fold_alone(first, count SOURCE_NAMES);
#else
    __local Total scratch[GROUP_SCRATCH];
    Total total = fold_in_group(first, count, scratch SOURCE_NAMES);
#endif
    if (get_local_id(0) == 0 && results)
        *(__global Result *)results = result_of(total);
    else if (get_local_id(0) == 0)
        ((__global Total *)totals)[get_group_id(0)] = total;
}
