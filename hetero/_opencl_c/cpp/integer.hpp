// The integer built-ins. Sums and products that may overflow are formed in unsigned types.

template <class T> HETERO_FUNCTION bits_of<T> cl_abs_diff(T a, T b) {
    return a < b ? bits_of<T>(b) - bits_of<T>(a) : bits_of<T>(a) - bits_of<T>(b);
}
template <class T> HETERO_FUNCTION bits_of<T> cl_abs(T x) { return cl_abs_diff(x, T(0)); }
template <class T> HETERO_FUNCTION T cl_hadd(T a, T b) { return (a & b) + ((a ^ b) >> 1); }
template <class T> HETERO_FUNCTION T cl_rhadd(T a, T b) { return (a | b) - ((a ^ b) >> 1); }
template <class T> HETERO_FUNCTION T cl_mul24(T a, T b) { return uint(a) * uint(b); }
template <class T> HETERO_FUNCTION T cl_mad24(T a, T b, T c) { return uint(a) * uint(b) + uint(c); }

template <class T> HETERO_FUNCTION T cl_add_sat(T a, T b) {
    if (b > 0) return a > highest<T> - b ? highest<T> : T(a + b);
    return a < lowest<T> - b ? lowest<T> : T(a + b);
}

template <class T> HETERO_FUNCTION T cl_sub_sat(T a, T b) {
    if (b > 0) return a < lowest<T> + b ? lowest<T> : T(a - b);
    return a > highest<T> + b ? highest<T> : T(a - b);
}

template <class T> HETERO_FUNCTION int cl_popcount(T x) {
    ulong n = bits_of<T>(x);
    n -= n >> 1 & 0x5555555555555555;
    n = (n & 0x3333333333333333) + (n >> 2 & 0x3333333333333333);
    return ((n + (n >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

template <class T> HETERO_FUNCTION int cl_clz(T x) {
    bits_of<T> smeared = x;
    for (int shift = 1; shift < width<T>; shift *= 2) smeared |= smeared >> shift;
    return width<T> - cl_popcount(smeared);
}

template <class T> HETERO_FUNCTION int cl_ctz(T x) {
    return cl_popcount(bits_of<T>(~bits_of<T>(x) & (bits_of<T>(x) - 1)));
}

template <class T> HETERO_FUNCTION T cl_rotate(T x, T count) {
    bits_of<T> bits = x;
    uint left = count & (width<T> - 1);
    return bits << left | bits >> (-left & (width<T> - 1));
}

template <class T, class U> HETERO_FUNCTION ulong cl_upsample(T high, U low) {
    return ulong(high) << width<T> | low;
}

template <class T> HETERO_FUNCTION T cl_mul_hi(T a, T b) {
    if constexpr (sizeof(T) < 8) {
        return ulong(a) * ulong(b) >> width<T>;
    } else {
        ulong a0 = uint(a), a1 = ulong(a) >> 32, b0 = uint(b), b1 = ulong(b) >> 32;
        ulong middle = a1 * b0 + (a0 * b0 >> 32);
        ulong high = a1 * b1 + (middle >> 32) + ((a0 * b1 + uint(middle)) >> 32);
        // Read as unsigned, a negative factor is 2^64 too large.
        return high - (a < 0 ? ulong(b) : 0) - (b < 0 ? ulong(a) : 0);
    }
}

template <class T> HETERO_FUNCTION T cl_mad_hi(T a, T b, T c) {
    return bits_of<T>(cl_mul_hi(a, b)) + bits_of<T>(c);
}

template <class T> HETERO_FUNCTION T cl_mad_sat(T a, T b, T c) {
    if constexpr (sizeof(T) < 4) return cl_clamp<slong>(slong(a) * b + c, lowest<T>, highest<T>);
    bits_of<T> low = ulong(a) * ulong(b) + ulong(c);
    bool carry = low < bits_of<T>(c);
    T high = bits_of<T>(cl_mul_hi(a, b)) + carry - (c < 0);
    if (high == (T(low) < 0 ? T(-1) : T(0))) return low;
    return high < 0 ? lowest<T> : highest<T>;
}
