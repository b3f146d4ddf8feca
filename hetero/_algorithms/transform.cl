// out[i] = VALUE_AT(i). An operand that is `out` itself is read through `out`, so that no two
// pointers share memory that is written.

#define RESULT_AT(index) STORE(VALUE_AT(index))

#if GROUP == 1

GROUP_KERNEL transform(__global POINTEE *restrict out, long size SOURCE) {
    long first = get_global_id(0) * SHARE, stop = lesser(first + SHARE, size);
    for (long i = first; i < stop; i++)
        ((__global RESULT *)out)[i] = RESULT_AT(i);
}

#else

// A work-item's loads are all under way before its first store.
__kernel void transform(__global POINTEE *restrict out, long size SOURCE) {
    ulong first = get_global_id(0), stride = ((ulong)size + SHARE - 1) / SHARE;
    RESULT results[SHARE];
    UNROLLED (uint i = 0; i < SHARE; i++)
        if (first + i * stride < size)
            results[i] = RESULT_AT(first + i * stride);
    UNROLLED (uint i = 0; i < SHARE; i++)
        if (first + i * stride < size)
            ((__global RESULT *)out)[first + i * stride] = results[i];
}

#endif
