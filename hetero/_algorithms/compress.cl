// Moves the rows of a tile whose mask is set to where the earlier tiles' rows end. A row is `words`
// of WORD, and `ends` has the number of rows that are kept up to each tile's end.

#if GROUP == 1

GROUP_KERNEL compress(__global WORD *restrict out, __global const WORD *restrict rows,
                      __global const uchar *restrict mask, __global const ulong *ends, long size,
                      ulong words) {
    long tile = get_group_id(0), row = tile * TILE;
    ulong kept = tile ? ends[tile - 1] : 0, end = ends[tile], stop = lesser(row + TILE, size);
    // A row that is not kept is overwritten by the next, which spares an unpredictable branch.
    for (; words == 1 && kept < end && row < stop; row++) {
        out[kept] = rows[row];
        kept += mask[row] != 0;
    }
    for (; kept < end && row < stop; kept += mask[row++] != 0)
        for (ulong word = 0; word < words && mask[row]; word++)
            out[kept * words + word] = rows[row * words + word];
}

#else

#include "common/teams.h"

#define FLAGS_EACH 16

typedef struct __attribute__((aligned(FLAGS_EACH))) {
    uchar each[FLAGS_EACH];
} Flags;

// The group lists the kept rows first, so that neighbouring work-items write neighbouring words.
GROUP_KERNEL compress(__global WORD *restrict out, __global const WORD *restrict rows,
                      __global const uchar *restrict mask, __global const ulong *ends, long size,
                      ulong words) {
    __local Total scratch[SCAN_SCRATCH(1)];
    __local ushort kept_rows[TILE];
    long tile = get_group_id(0);
    uint item = item_id(), count = lesser(size - tile * TILE, TILE);
    ulong earlier = tile ? ends[tile - 1] : 0;
    uint kept = ends[tile] - earlier;
    mask += tile * TILE, rows += tile * TILE * words, out += earlier * words;

    Flags flags;
    if (count == TILE && (size_t)mask % FLAGS_EACH == 0)
        flags = ((__global const Flags *)mask)[item];
    else
        UNROLLED (uint i = 0; i < FLAGS_EACH; i++)
            flags.each[i] = item * FLAGS_EACH + i < count ? mask[item * FLAGS_EACH + i] : 0;
    Total place = 0;
    UNROLLED (uint i = 0; i < FLAGS_EACH; i++)
        place += flags.each[i] != 0;
    kept = min(kept, scan_group(&place, 1, scratch)); // they differ only if the mask has changed
    UNROLLED (uint i = 0; i < FLAGS_EACH; i++)
        if (flags.each[i])
            kept_rows[place++] = item * FLAGS_EACH + i;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (words > 1) {
        for (ulong i = item; i < kept * words; i += GROUP)
            out[i] = rows[kept_rows[i / words] * words + i % words];
        return;
    }
    for (uint first = item; first < kept; first += 8 * GROUP) {
        WORD moved[8];
        UNROLLED (uint i = 0; i < 8; i++)
            if (first + i * GROUP < kept)
                moved[i] = rows[kept_rows[first + i * GROUP]];
        UNROLLED (uint i = 0; i < 8; i++)
            if (first + i * GROUP < kept)
                out[first + i * GROUP] = moved[i];
    }
}

#endif
