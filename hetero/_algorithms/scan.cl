// Scans in three steps, none of which waits for another group: the total of each tile, a scan of
// those totals, and a scan of each tile that starts from the total of the tiles before it.

#include "common/fold_chunks.h"

#if GROUP == 1

GROUP_KERNEL scan_totals(__global uchar *all_totals, long tiles) {
    __global Total *totals = (__global Total *)all_totals;
    for (long i = 1; i < tiles; i++)
        totals[i] = combine(totals[i - 1], totals[i]);
}

#else

#include "common/teams.h"

// A work-item takes PACK neighbours in each of ROWS rows, in one load and one store if it can.
typedef struct __attribute__((aligned(PACK * sizeof(Element)))) {
    Element each[PACK];
} ElementPack;

typedef struct __attribute__((aligned(PACK * sizeof(Result)))) {
    Result each[PACK];
} ResultPack;

typedef struct __attribute__((aligned(PACK * sizeof(Total)))) {
    Total each[PACK];
} TotalPack;

// One group, in place. Each total comes to include those before it. Memory ends in a whole pack.
GROUP_KERNEL scan_totals(__global uchar *all_totals, long tiles) {
    __local Total scratch[SCAN_SCRATCH(ROWS)];
    __global TotalPack *totals = (__global TotalPack *)all_totals;
    Total carry = identity();
    for (long start = 0; start * PACK < tiles; start += ROWS * GROUP) {
        long first = start + item_id();
        TotalPack own[ROWS];
        Total before[ROWS];
        UNROLLED (uint row = 0; row < ROWS; row++)
            if ((first + row * GROUP) * PACK < tiles)
                own[row] = totals[first + row * GROUP];
        UNROLLED (uint row = 0; row < ROWS; row++) {
            before[row] = identity();
            UNROLLED (uint i = 0; i < PACK; i++) {
                bool is_inside = (first + row * GROUP) * PACK + i < tiles;
                before[row] = combine(before[row], is_inside ? own[row].each[i] : identity());
                own[row].each[i] = before[row];
            }
        }
        Total all = scan_group(before, ROWS, scratch);
        UNROLLED (uint row = 0; row < ROWS; row++) {
            UNROLLED (uint i = 0; i < PACK; i++)
                own[row].each[i] = combine(combine(carry, before[row]), own[row].each[i]);
            if ((first + row * GROUP) * PACK < tiles)
                totals[first + row * GROUP] = own[row];
        }
        carry = combine(carry, all);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

#endif

// `out` may be `array`. The last tiles go first, since they are the ones that a cache still holds.
GROUP_KERNEL scan_tiles(__global uchar *out, __global const uchar *array,
                        __global const uchar *totals, long size, int is_exclusive) {
    long tile = get_num_groups(0) - 1 - get_group_id(0);
    __global const Element *data = (__global const Element *)array + tile * TILE;
    __global Result *results = (__global Result *)out + tile * TILE;
    uint count = lesser(size - tile * TILE, TILE);
    Total carry = tile ? ((__global const Total *)totals)[tile - 1] : identity();
#if GROUP == 1
    uint item = 0;
    Total own = identity();
    for (uint i = 0; i < count; i++) {
        Total before = own;
        own = combine(own, partial_of(LOAD(data[i]), 0));
        results[i] = result_of(combine(carry, is_exclusive ? before : own));
    }
#else
    __local Total scratch[SCAN_SCRATCH(ROWS)];
    uint item = item_id();
    ElementPack packs[ROWS];
    if (count == TILE && (size_t)data % sizeof(ElementPack) == 0) {
        UNROLLED (uint row = 0; row < ROWS; row++)
            packs[row] = ((__global const ElementPack *)data)[row * GROUP + item];
    } else { // what is past the end comes after every result, so any element will do
        UNROLLED (uint row = 0; row < ROWS; row++)
            UNROLLED (uint i = 0; i < PACK; i++)
                packs[row].each[i] = data[min((row * GROUP + item) * PACK + i, count - 1)];
    }
    Total own[ROWS][PACK], before[ROWS];
    UNROLLED (uint row = 0; row < ROWS; row++) {
        own[row][0] = partial_of(LOAD(packs[row].each[0]), 0);
        UNROLLED (uint i = 1; i < PACK; i++)
            own[row][i] = combine(own[row][i - 1], partial_of(LOAD(packs[row].each[i]), 0));
        before[row] = own[row][PACK - 1];
    }
    scan_group(before, ROWS, scratch);
    UNROLLED (uint row = 0; row < ROWS; row++) {
        Total start = combine(carry, before[row]), previous = start;
        ResultPack pack;
        UNROLLED (uint i = 0; i < PACK; i++) {
            Total through = combine(start, own[row][i]);
            pack.each[i] = result_of(is_exclusive ? previous : through);
            previous = through;
        }
        if (count == TILE && (size_t)results % sizeof(ResultPack) == 0) {
            ((__global ResultPack *)results)[row * GROUP + item] = pack;
        } else {
            UNROLLED (uint i = 0; i < PACK; i++)
                if ((row * GROUP + item) * PACK + i < count)
                    results[(row * GROUP + item) * PACK + i] = pack.each[i];
        }
    }
#endif
#ifdef EMPTY_SUM // which is 0.0, where the identity is -0.0
    if (is_exclusive && tile == 0 && item == 0)
        results[0] = result_of(EMPTY_SUM);
#endif
}
