#include "../common/fold_chunks.h"

// One group combines the chunks' totals. Each work-item takes a run of them, pairwise and in place.
GROUP_KERNEL fold_totals(__global uchar *results, __global uchar *all_totals, long chunks) {
    long share = (chunks + GROUP - 1) / GROUP, first = lesser(get_local_id(0) * share, chunks);
    long count = lesser(share, chunks - first);
    __global Total *totals = (__global Total *)all_totals + first;
    for (long gap = 1; gap < count; gap *= 2)
        for (long i = 0; i + gap < count; i += 2 * gap)
            totals[i] = combine(totals[i], totals[i + gap]);
    Total total = count ? totals[0] : identity();
#if GROUP > 1
    __local Total scratch[GROUP_SCRATCH];
    total = fold_group(total, scratch);
#endif
    if (get_local_id(0) == 0)
        *(__global Result *)results = result_of(total);
}
