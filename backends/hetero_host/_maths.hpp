// C's maths functions, without <math.h>, which takes longer to compile than most kernels do.

// As templates they are compiled only if used, and give way to those of _float_maths.hpp.
#define HETERO_FROM_C(name)                                                          \
    template <class T, class... Rest> HETERO_FUNCTION auto name(T x, Rest... rest) { \
        if constexpr (sizeof(T) == 4) return __builtin_##name##f(x, rest...);        \
        else return __builtin_##name(x, rest...);                                    \
    }

HETERO_FROM_C(acos) HETERO_FROM_C(acosh) HETERO_FROM_C(asin) HETERO_FROM_C(asinh)
HETERO_FROM_C(atan) HETERO_FROM_C(atan2) HETERO_FROM_C(atanh) HETERO_FROM_C(cbrt)
HETERO_FROM_C(ceil) HETERO_FROM_C(copysign) HETERO_FROM_C(cos) HETERO_FROM_C(cosh)
HETERO_FROM_C(erf) HETERO_FROM_C(erfc) HETERO_FROM_C(exp) HETERO_FROM_C(exp2) HETERO_FROM_C(expm1)
HETERO_FROM_C(fabs) HETERO_FROM_C(fdim) HETERO_FROM_C(floor) HETERO_FROM_C(fma) HETERO_FROM_C(fmod)
HETERO_FROM_C(frexp) HETERO_FROM_C(hypot) HETERO_FROM_C(ilogb) HETERO_FROM_C(ldexp)
HETERO_FROM_C(lgamma) HETERO_FROM_C(log) HETERO_FROM_C(log10) HETERO_FROM_C(log1p)
HETERO_FROM_C(log2) HETERO_FROM_C(logb) HETERO_FROM_C(nextafter) HETERO_FROM_C(pow)
HETERO_FROM_C(remainder) HETERO_FROM_C(rint) HETERO_FROM_C(round) HETERO_FROM_C(sin)
HETERO_FROM_C(sinh) HETERO_FROM_C(sqrt) HETERO_FROM_C(tan) HETERO_FROM_C(tanh) HETERO_FROM_C(tgamma)
HETERO_FROM_C(trunc)
