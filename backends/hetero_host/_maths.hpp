// C's maths functions, without <math.h>, which takes longer to compile than most kernels do.

namespace hetero_c {

#define HETERO_OVERLOADS(name, parameters, ...)                                        \
    HETERO_FUNCTION float name(parameters(float)) { return __builtin_##name##f(__VA_ARGS__); } \
    HETERO_FUNCTION double name(parameters(double)) { return __builtin_##name(__VA_ARGS__); }
#define HETERO_X(T) T x
#define HETERO_XY(T) T x, T y
#define HETERO_XYZ(T) T x, T y, T z
#define HETERO_XN(T) T x, int n
#define HETERO_XP(T) T x, int *p
#define HETERO_1(name) HETERO_OVERLOADS(name, HETERO_X, x)
#define HETERO_2(name) HETERO_OVERLOADS(name, HETERO_XY, x, y)

HETERO_1(acos) HETERO_1(acosh) HETERO_1(asin) HETERO_1(asinh) HETERO_1(atan) HETERO_1(atanh)
HETERO_1(cbrt) HETERO_1(ceil) HETERO_1(cos) HETERO_1(cosh) HETERO_1(erf) HETERO_1(erfc)
HETERO_1(exp) HETERO_1(exp2) HETERO_1(expm1) HETERO_1(fabs) HETERO_1(floor) HETERO_1(lgamma)
HETERO_1(log) HETERO_1(log10) HETERO_1(log1p) HETERO_1(log2) HETERO_1(logb) HETERO_1(rint)
HETERO_1(round) HETERO_1(sin) HETERO_1(sinh) HETERO_1(sqrt) HETERO_1(tan) HETERO_1(tanh)
HETERO_1(tgamma) HETERO_1(trunc)
HETERO_2(atan2) HETERO_2(copysign) HETERO_2(fdim) HETERO_2(fmod) HETERO_2(hypot)
HETERO_2(nextafter) HETERO_2(pow) HETERO_2(remainder)
HETERO_OVERLOADS(fma, HETERO_XYZ, x, y, z)
HETERO_OVERLOADS(ldexp, HETERO_XN, x, n)
HETERO_OVERLOADS(frexp, HETERO_XP, x, p)
HETERO_FUNCTION int ilogb(float x) { return __builtin_ilogbf(x); }
HETERO_FUNCTION int ilogb(double x) { return __builtin_ilogb(x); }

}  // namespace hetero_c

using namespace hetero_c;
