// The types and the operation, from the macros that `combiner.py` and `policy.py` define.
//
// An Element is what memory holds. A few hundred of them combine into a Partial, which is kept
// narrow for speed, and any number into a Total.

#ifndef COMBINER_H
#define COMBINER_H

#ifdef NEEDS_FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef ELEMENT Element;
typedef PARTIAL Partial;
typedef TOTAL Total;

#define GROUP_KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))

// For numbers and vectors alike. A NaN on either side wins.
#if defined(OP_SUM)
#define COMBINE(a, b) ((a) + (b))
#elif defined(OP_MIN)
#define COMBINE(a, b) ((((a) < (b)) | ((a) != (a))) ? (a) : (b))
#elif defined(OP_MAX)
#define COMBINE(a, b) ((((a) > (b)) | ((a) != (a))) ? (a) : (b))
#endif

// PoCL's wheel never inlines a built-in function, so what runs often on a CPU calls none.
INLINE long lesser(long a, long b) { return a < b ? a : b; }
INLINE long greater(long a, long b) { return a > b ? a : b; }

#if defined(IS_HALF) && GROUP > 1
INLINE Partial widen(Element bits) { return vload_half(0, (const half *)&bits); }
#elif defined(IS_HALF)
INLINE Partial widen(Element bits) {
    int magnitude = bits & 0x7fff;
    int rebias = (magnitude < 0x7c00 ? 127 - 15 : 255 - 31) << 23;
    int subnormal = as_int(magnitude * 0x1p-24f), normal = (magnitude << 13) + rebias;
    int is_subnormal = -(magnitude < 0x400);
    uint sign = (uint)(bits & 0x8000) << 16;
    return as_float(sign | (subnormal & is_subnormal) | (normal & ~is_subnormal));
}
#elif defined(IS_BOOL)
INLINE Partial widen(Element byte) { return byte != 0; } // as in NumPy, any byte but 0 is true
#else
INLINE Partial widen(Element element) { return element; }
#endif

INLINE Total identity(void) { return widen((Element)(NEUTRAL)); }
INLINE Total combine(Total a, Total b) { return COMBINE(a, b); }
INLINE Partial combine_partials(Partial a, Partial b) { return COMBINE(a, b); }

INLINE Total fold_elements(__global const Element *data, uint count) {
    Total total = identity();
    for (uint i = 0; i < count; i++)
        total = combine(total, widen(data[i]));
    return total;
}

INLINE void store_result(__global void *results, long index, Total total) {
#ifdef IS_HALF
    vstore_half_rte(total, index, (__global half *)results);
#else
    ((__global Total *)results)[index] = total;
#endif
}

#endif
