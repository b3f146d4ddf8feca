// What comes before a user's expression. It refuses those whose value in C would surprise.

#pragma clang diagnostic error "-Wbool-operation"
#pragma clang diagnostic error "-Wsign-compare"
#pragma clang diagnostic error "-Wsign-conversion"

// OpenCL's own `abs` gives an unsigned integer, and takes no float.
#define HETERO_ABS(type, value) \
    static inline __attribute__((overloadable)) type hetero_abs(type x) { return value; }
HETERO_ABS(int, (int)(x < 0 ? -(uint)x : (uint)x))
HETERO_ABS(long, (long)(x < 0 ? -(ulong)x : (ulong)x))
HETERO_ABS(uint, x)
HETERO_ABS(ulong, x)
HETERO_ABS(float, fabs(x))
#ifdef cl_khr_fp64
HETERO_ABS(double, fabs(x))
#endif
#undef abs
#define abs hetero_abs
