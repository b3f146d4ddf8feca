// The commonest functions of a float, without calls or branches, so that loops over them vectorise.
// They work in double, which leaves each result within one ulp.

#if HETERO_FAST_FMA
namespace hetero_host {

typedef unsigned long long Bits;
constexpr double ln2 = 0.6931471805599453, log2e = 1.4426950408889634, pi = 3.141592653589793;
constexpr double rounder = 0x1.8p52;  // Adding it leaves the nearest integer in the low bits.

HETERO_FUNCTION Bits to_bits(double x) { return __builtin_bit_cast(Bits, x); }
HETERO_FUNCTION double from_bits(Bits x) { return __builtin_bit_cast(double, x); }

// Taking the coefficients in pairs halves the chain of operations that wait for each other.
HETERO_FUNCTION double polynomial(double, double last) { return last; }
template <class... Rest>
HETERO_FUNCTION double polynomial(double x, double first, double second, Rest... rest) {
    return __builtin_fma(polynomial(x, rest...), x * x, __builtin_fma(second, x, first));
}

HETERO_FUNCTION double power_of_two(double x) {
    x = x > 200 ? 200 : x;
    x = x < -200 ? -200 : x;
    double whole = x + rounder, rest = (x - (whole - rounder)) * ln2;
    double series = polynomial(rest, 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040,
                               1. / 40320);
    return series * from_bits((to_bits(whole) + 1023) << 52);
}

// With x = m 2^e and m near 1, ln m = 2 atanh((m - 1) / (m + 1)).
HETERO_FUNCTION double binary_log(double x) {
    Bits exponent = (to_bits(x) + to_bits(1) - to_bits(0.7071067811865476)) >> 52;
    double m = from_bits(to_bits(x) + to_bits(1) - (exponent << 52)), s = (m - 1) / (m + 1);
    double series = polynomial(s * s, 1, 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13);
    double e = from_bits(to_bits(rounder) + exponent) - (rounder + 1023);
    double result = __builtin_fma(s * (2 * log2e), series, e);
    result = x < __builtin_inf() ? result : x;
    result = x == 0 ? -__builtin_inf() : result;
    return x < 0 ? __builtin_nan("") : result;
}

// sin(x + pi * shift), for x from 0 up. `high + low` is 1 / pi, less those leading bits that a float
// as large as x would turn into whole turns.
HETERO_FUNCTION double shifted_sine(double x, double shift) {
    bool is_small = x < 0x1p50, is_large = x < 0x1p76, is_larger = x < 0x1p102;
    double high = is_larger ? 0x1.529fc2757d1f5p-53 : 0x1.d5f47d4d37703p-79;
    double low = is_larger ? 0x1.a6ee06db14acdp-108 : 0x1.b6295993c4390p-133;
    high = is_large ? 0x1.b9391054a7f0ap-27 : high, low = is_large ? -0x1.505c1596447e5p-82 : low;
    high = is_small ? 0x1.45f306dc9c883p-2 : high, low = is_small ? -0x1.6b01ec5417056p-56 : low;
    double whole = __builtin_fma(x, high, __builtin_fma(x, low, shift)) + rounder;
    double angle = pi * __builtin_fma(x, low, __builtin_fma(x, high, shift - (whole - rounder)));
    double series = polynomial(-angle * angle, 1, 1. / 6, 1. / 120, 1. / 5040, 1. / 362880,
                               1. / 39916800, 1. / 6227020800);
    return from_bits(to_bits(angle * series) ^ to_bits(whole) << 63);
}

}  // namespace hetero_host

HETERO_FUNCTION float exp(float x) { return hetero_host::power_of_two(x * hetero_host::log2e); }
HETERO_FUNCTION float exp2(float x) { return hetero_host::power_of_two(x); }
HETERO_FUNCTION float log(float x) { return hetero_host::binary_log(x) * hetero_host::ln2; }
HETERO_FUNCTION float log2(float x) { return hetero_host::binary_log(x); }
HETERO_FUNCTION float log10(float x) { return hetero_host::binary_log(x) * 0.3010299956639812; }
HETERO_FUNCTION float cos(float x) { return hetero_host::shifted_sine(fabs(x), 0.5); }
HETERO_FUNCTION float sin(float x) {
    return float(hetero_host::shifted_sine(fabs(x), 0)) * copysign(1.0f, x);
}

HETERO_FUNCTION float tan(float x) {
    double ratio = hetero_host::shifted_sine(fabs(x), 0) / hetero_host::shifted_sine(fabs(x), 0.5);
    return float(ratio) * copysign(1.0f, x);
}

HETERO_FUNCTION float tanh(float x) {
    double grown = hetero_host::power_of_two(x * (2 * hetero_host::log2e));
    float ratio = (grown - 1) / (grown + 1);
    return fabs(x) < 0x1p-13f ? x : ratio;
}

HETERO_FUNCTION float pow(float x, float y) {
    float size = fabs(x), result = hetero_host::power_of_two(y * hetero_host::binary_log(size));
    result = (y == 0) | (size == 1) ? 1 : result;
    float with_sign = rint(y / 2) * 2 == y ? result : copysign(result, x);
    float of_fraction = (x < 0) & (size < __builtin_inff()) ? __builtin_nanf("") : result;
    return rint(y) == y ? with_sign : of_fraction;
}
#endif
