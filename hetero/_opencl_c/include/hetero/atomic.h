// Atomic add, min and max on float and double, in global and local memory:
//
//     T hetero_atomic_add(T *address, T value), hetero_atomic_min(...), hetero_atomic_max(...)
//
// Each returns the old value, and orders no other access. min and max ignore a NaN on either side
// unless both are, and take -0 to be less than +0. docs/opencl-c-features.md says more.

#ifndef __HETERO_ATOMIC_H
#define __HETERO_ATOMIC_H

#define __HETERO_FUNCTION __attribute__((__overloadable__))

// The translation replaces these with its target's instructions, where it has some.
#define __HETERO_ADD(T, SPACE, UNSIGNED, PREFIX)                                           \
    __HETERO_FUNCTION T __hetero_atomic_add##SPACE(volatile SPACE T *__address, T __value) { \
        volatile SPACE UNSIGNED *__bits = (volatile SPACE UNSIGNED *)__address;            \
        for (UNSIGNED __expected = *__bits;;) {                                            \
            UNSIGNED __sum = as_##UNSIGNED(as_##T(__expected) + __value);                  \
            UNSIGNED __found = PREFIX##_cmpxchg(__bits, __expected, __sum);                \
            if (__found == __expected) return as_##T(__found);                             \
            __expected = __found;                                                          \
        }                                                                                  \
    }

// Numbers with no sign bit are in the order of their bits as signed integers, and the others in the
// reverse order of their bits as unsigned ones. So one integer operation does the work, unless it
// leaves a NaN in place. NaNs are told by their bits, which -cl-finite-math-only cannot spoil.
#define __HETERO_EXTREME(T, SPACE, SIGNED, UNSIGNED, PREFIX, NAME, OPPOSITE)                  \
    __HETERO_FUNCTION T hetero_atomic##NAME(volatile SPACE T *__address, T __value) {         \
        volatile SPACE UNSIGNED *__bits = (volatile SPACE UNSIGNED *)__address;               \
        const UNSIGNED __new = as_##UNSIGNED(__value);                                        \
        if (__hetero_is_nan(__new)) return as_##T(PREFIX##_or(__bits, (UNSIGNED)0));          \
        for (;;) {                                                                            \
            UNSIGNED __old, __left;                                                           \
            if ((SIGNED)__new >= 0) {                                                         \
                __old = PREFIX##NAME((volatile SPACE SIGNED *)__bits, (SIGNED)__new);         \
                __left = __HETERO##NAME((SIGNED)__old, (SIGNED)__new);                        \
            } else {                                                                          \
                __old = PREFIX##OPPOSITE(__bits, __new);                                      \
                __left = __HETERO##OPPOSITE(__old, __new);                                    \
            }                                                                                 \
            if (!__hetero_is_nan(__left) || PREFIX##_cmpxchg(__bits, __old, __new) == __old)  \
                return as_##T(__old);                                                         \
        }                                                                                     \
    }
#define __HETERO_min(a, b) (a < b ? a : b)
#define __HETERO_max(a, b) (a < b ? b : a)

#define __HETERO_IN(T, SPACE, SIGNED, UNSIGNED, PREFIX)              \
    __HETERO_ADD(T, SPACE, UNSIGNED, PREFIX)                         \
    __HETERO_EXTREME(T, SPACE, SIGNED, UNSIGNED, PREFIX, _min, _max) \
    __HETERO_EXTREME(T, SPACE, SIGNED, UNSIGNED, PREFIX, _max, _min)

#define __HETERO_STANDARD_ADD(T, SPACE, SCOPE)                                                  \
    atomic_fetch_add_explicit((volatile SPACE atomic_##T *)__address, __value, memory_order_relaxed, \
                              memory_scope_##SCOPE)

#define __HETERO_GENERIC(T, NAME)                                                 \
    __HETERO_FUNCTION T hetero_atomic##NAME(volatile T *__address, T __value) {   \
        volatile __local T *__near = to_local(__address);                         \
        if (__near) return hetero_atomic##NAME(__near, __value);                  \
        return hetero_atomic##NAME((volatile __global T *)__address, __value);    \
    }

__HETERO_FUNCTION bool __hetero_is_nan(uint __bits) { return __bits << 1 > 0xff000000U; }
__HETERO_IN(float, __global, int, uint, atomic)
__HETERO_IN(float, __local, int, uint, atomic)

// Only NVIDIA's own compiler defines __NV_CL_C_VERSION.
__HETERO_FUNCTION float hetero_atomic_add(volatile __global float *__address, float __value) {
#if defined(__NV_CL_C_VERSION)
    __asm__ volatile("atom.global.add.f32 %0, [%1], %0;" : "+f"(__value) : "l"(__address) : "memory");
    return __value;
#elif defined(__opencl_c_ext_fp32_global_atomic_add) && __OPENCL_C_VERSION__ >= 200
    return __HETERO_STANDARD_ADD(float, __global, device);
#else
    return __hetero_atomic_add__global(__address, __value);
#endif
}

__HETERO_FUNCTION float hetero_atomic_add(volatile __local float *__address, float __value) {
#if defined(__opencl_c_ext_fp32_local_atomic_add) && __OPENCL_C_VERSION__ >= 200
    return __HETERO_STANDARD_ADD(float, __local, work_group);
#else
    return __hetero_atomic_add__local(__address, __value);
#endif
}

#if __has_builtin(to_local)
__HETERO_GENERIC(float, _add)
__HETERO_GENERIC(float, _min)
__HETERO_GENERIC(float, _max)
#endif

#if defined(cl_khr_fp64) && defined(cl_khr_int64_extended_atomics)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

__HETERO_FUNCTION bool __hetero_is_nan(ulong __bits) { return __bits << 1 > 0xffe0000000000000UL; }
__HETERO_IN(double, __global, long, ulong, atom)
__HETERO_IN(double, __local, long, ulong, atom)

__HETERO_FUNCTION double hetero_atomic_add(volatile __global double *__address, double __value) {
#if defined(__NV_CL_C_VERSION)
    __asm__ volatile("atom.global.add.f64 %0, [%1], %0;" : "+d"(__value) : "l"(__address) : "memory");
    return __value;
#elif defined(__opencl_c_ext_fp64_global_atomic_add) && __OPENCL_C_VERSION__ >= 200
    return __HETERO_STANDARD_ADD(double, __global, device);
#else
    return __hetero_atomic_add__global(__address, __value);
#endif
}

__HETERO_FUNCTION double hetero_atomic_add(volatile __local double *__address, double __value) {
#if defined(__opencl_c_ext_fp64_local_atomic_add) && __OPENCL_C_VERSION__ >= 200
    return __HETERO_STANDARD_ADD(double, __local, work_group);
#else
    return __hetero_atomic_add__local(__address, __value);
#endif
}

#if __has_builtin(to_local)
__HETERO_GENERIC(double, _add)
__HETERO_GENERIC(double, _min)
__HETERO_GENERIC(double, _max)
#endif
#endif

#endif
