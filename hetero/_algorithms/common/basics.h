// What every algorithm uses. GROUP is 1 where work-items do not cooperate, as on a CPU.

#define GROUP_KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll") for

// PoCL's wheel never inlines a built-in function, so what runs often on a CPU calls none.
INLINE long lesser(long a, long b) { return a < b ? a : b; }
INLINE long greater(long a, long b) { return a > b ? a : b; }

#if GROUP > 1
INLINE float from_half(ushort bits) { return vload_half(0, (const half *)&bits); }
#else
INLINE float from_half(ushort bits) {
    int magnitude = bits & 0x7fff;
    int rebias = (magnitude < 0x7c00 ? 127 - 15 : 255 - 31) << 23;
    int subnormal = as_int(magnitude * 0x1p-24f), normal = (magnitude << 13) + rebias;
    int is_subnormal = -(magnitude < 0x400);
    uint sign = (uint)(bits & 0x8000) << 16;
    return as_float(sign | (subnormal & is_subnormal) | (normal & ~is_subnormal));
}
#endif

INLINE ushort to_half(WIDEST_FLOAT value) {
    ushort bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}

// A number beside halves is rounded as they were, unless it is too large to be one.
INLINE float like_half(float value) {
    return value > -65520.0f && value < 65520.0f ? from_half(to_half(value)) : value;
}
