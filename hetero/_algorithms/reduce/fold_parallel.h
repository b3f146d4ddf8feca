// Reduces a run of elements with several work-items. The order of the operations is fixed, and no
// chain of them is long, which keeps a sum's rounding error near that of a pairwise sum.

#include "combiner.h"

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

typedef JOIN(ELEMENT, WIDTH) Elements;
typedef JOIN(PARTIAL, WIDTH) Partials;

#if defined(IS_HALF)
Partials widen_each(Elements bits) { return JOIN(vload_half, WIDTH)(0, (const half *)&bits); }
#elif defined(IS_BOOL)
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
    return index < count ? vectors[index] : (Elements)((Element)(NEUTRAL));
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

// The share of `lane`, one of `lanes` work-items that read neighbouring vectors. A vector must be
// aligned, so the elements at either edge go singly.
Total fold_share(__global const Element *data, uint count, uint lane, uint lanes) {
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
        total = combine(total, widen(data[i < head ? i : tail + i - head]));
    return total;
}

#define COLUMNS 16
#define GROUP_SCRATCH (GROUP + COLUMNS)

Total fold_local(__local const Total *totals, uint count, uint stride) {
    Total even = totals[0], odd = count > 1 ? totals[stride] : identity();
    for (uint i = 2; i < count; i += 2) {
        even = combine(even, totals[i * stride]);
        odd = combine(odd, totals[(i + 1) * stride]);
    }
    return combine(even, odd);
}

// The whole group calls it, and its first work-item gets the answer. Calls may follow each other
// with no barrier between.
Total fold_in_group(__global const Element *data, uint count, __local Total *scratch) {
    uint item = get_local_id(0);
    scratch[item] = fold_share(data, count, item, GROUP);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < COLUMNS)
        scratch[GROUP + item] = fold_local(scratch + item, GROUP / COLUMNS, COLUMNS);
    barrier(CLK_LOCAL_MEM_FENCE);
    return item == 0 ? fold_local(scratch + GROUP, COLUMNS, 1) : identity();
}
