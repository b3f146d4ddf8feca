// Reduces a run of values with several work-items. The order of the operations is fixed, and no
// chain of them is long, which keeps a sum's rounding error near that of a pairwise sum.

#include "combiner.h"

// fold_share gives the share of `lane`, one of `lanes` work-items.
#if IS_PLAIN && IS_ARRAY

#if IS_HALF
#define NEUTRAL_ELEMENT to_half(NEUTRAL)
#else
#define NEUTRAL_ELEMENT (Element)(NEUTRAL)
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

typedef JOIN(ELEMENT, WIDTH) Elements;
typedef JOIN(PARTIAL, WIDTH) Partials;

#if IS_HALF
Partials widen_each(Elements bits) { return JOIN(vload_half, WIDTH)(0, (const half *)&bits); }
#elif IS_BOOL
Partials widen_each(Elements bytes) {
    return JOIN(convert_, JOIN(PARTIAL, WIDTH))(min(bytes, (Elements)(1)));
}
#else
Partials widen_each(Elements elements) { return JOIN(convert_, JOIN(PARTIAL, WIDTH))(elements); }
#endif

Partials combine_each(Partials a, Partials b) { return COMBINE(a, b); }

Partial across2(JOIN(PARTIAL, 2) v) { return COMBINE(v.lo, v.hi); }
Partial across4(JOIN(PARTIAL, 4) v) { return across2(COMBINE(v.lo, v.hi)); }
Partial across8(JOIN(PARTIAL, 8) v) { return across4(COMBINE(v.lo, v.hi)); }
Partial across16(JOIN(PARTIAL, 16) v) { return across8(COMBINE(v.lo, v.hi)); }

Elements load_vector(__global const Elements *vectors, uint index, uint count) {
    return index < count ? vectors[index] : (Elements)(NEUTRAL_ELEMENT);
}

// All four loads are under way before the first is needed.
Total fold_four(__global const Elements *vectors, uint index, uint count, uint lanes) {
    Elements a = vectors[index];
    Elements b = load_vector(vectors, index + lanes, count);
    Elements c = load_vector(vectors, index + 2 * lanes, count);
    Elements d = load_vector(vectors, index + 3 * lanes, count);
    return JOIN(across, WIDTH)(combine_each(combine_each(widen_each(a), widen_each(b)),
                                            combine_each(widen_each(c), widen_each(d))));
}

// Lanes read neighbouring vectors. A vector must be aligned, so the elements at either edge go singly.
Total fold_share(long first, uint count, uint lane, uint lanes SOURCE) {
    data += first;
    uint head = min(count, (uint)(-(size_t)data % sizeof(Elements) / sizeof(Element)));
    uint vectors = (count - head) / WIDTH;
    uint tail = head + vectors * WIDTH, edges = count - vectors * WIDTH;
    Total total = identity();
#pragma unroll 1
    for (uint index = lane; index < vectors; index += 4 * lanes)
        total = combine(total,
                        fold_four((__global const Elements *)(data + head), index, vectors, lanes));
#pragma unroll 1
    for (uint i = lane; i < edges; i += lanes)
        total = combine(total, AT(i < head ? i : tail + i - head));
    return total;
}

#elif COMMUTES

// Lanes read neighbouring values, eight each at a time.
INLINE Total fold_share(long first, uint count, uint lane, uint lanes SOURCE) {
    Total total = identity();
    uint index = lane;
#pragma unroll 1
    for (; index + 7 * lanes < count; index += 8 * lanes) {
        Partial values[8];
        UNROLLED (uint i = 0; i < 8; i++)
            values[i] = AT(first + index + i * lanes);
        // A tree, in which each sum takes a place that has been read.
        UNROLLED (uint i = 0; i < 7; i++)
            values[i] = combine_partials(values[2 * i % 8], values[(2 * i + 1) % 8]);
        total = combine(total, values[6]);
    }
#pragma unroll 1
    for (; index < count; index += lanes)
        total = combine(total, AT(first + index));
    return total;
}

#else

// Each lane reads a run of its own, which keeps the order.
INLINE Total fold_share(long first, uint count, uint lane, uint lanes SOURCE) {
    uint share = (count + lanes - 1) / lanes, start = min(lane * share, count);
    return fold_in_order(first + start, min(share, count - start) SOURCE_NAMES);
}

#endif

#define COLUMNS 16
#define GROUP_SCRATCH (GROUP + COLUMNS)

// `count` is 1 or even.
Total fold_local(__local const Total *totals, uint count, uint stride) {
    Total total = count > 1 ? combine(totals[0], totals[stride]) : totals[0];
    for (uint i = 2; i < count; i += 2)
        total = combine(total, combine(totals[i * stride], totals[(i + 1) * stride]));
    return total;
}

// The whole group calls it, and its first work-item gets the answer. Calls may follow each other
// with no barrier between.
Total fold_group(Total own, __local Total *scratch) {
    uint item = get_local_id(0), rows = GROUP / COLUMNS;
    scratch[item] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < COLUMNS) // neighbours in neighbouring banks are quicker, but lose the order
        scratch[GROUP + item] = COMMUTES ? fold_local(scratch + item, rows, COLUMNS)
                                         : fold_local(scratch + item * rows, rows, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    return item == 0 ? fold_local(scratch + GROUP, COLUMNS, 1) : identity();
}

INLINE Total fold_in_group(long first, uint count, __local Total *scratch SOURCE) {
    return fold_group(fold_share(first, count, get_local_id(0), GROUP SOURCE_NAMES), scratch);
}
