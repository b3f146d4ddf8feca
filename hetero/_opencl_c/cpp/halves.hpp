// The operations on half that those on float cannot stand in for.

HETERO_FUNCTION float widen(half x) { return cl_half_to_float(x.bits); }
HETERO_FUNCTION half nearest_half(float x) { return {cl_to_half_rte(x)}; }
HETERO_FUNCTION uint both(half x) { return as<uint>(vec<half, 2>{{x, x}}); }

// These keep the bits of a NaN, which a conversion need not.
HETERO_FUNCTION half cl_fp16_negate(half x) { return {ushort(x.bits ^ 0x8000)}; }
HETERO_FUNCTION half cl_fp16_fabs(half x) { return {ushort(x.bits & 0x7fff)}; }
HETERO_FUNCTION bool cl_fp16_signbit(half x) { return x.bits >> 15; }
HETERO_FUNCTION half cl_fp16_nan(ushort code) { return {ushort(code | 0x7e00)}; }
HETERO_FUNCTION half cl_fp16_bitselect(half a, half b, half mask) {
    return {ushort((a.bits & ~mask.bits) | (b.bits & mask.bits))};
}
HETERO_FUNCTION half cl_fp16_copysign(half x, half y) { return cl_fp16_bitselect(x, y, {0x8000}); }

HETERO_FUNCTION bool cl_fp16_isnormal(half x) {
    return (x.bits & 0x7c00) != 0 && (x.bits & 0x7c00) != 0x7c00;
}

// The product is exact. An inexact sum is rounded to odd, so that it cannot pass for a tie.
HETERO_FUNCTION half cl_fp16_fma(half a, half b, half c) {
    float product = widen(a) * widen(b), addend = widen(c), sum = product + addend;
    float part = sum - product, lost = (product - (sum - part)) + (addend - part);
    uint bits = as<uint>(sum), truncated = bits - ((bits ^ as<uint>(lost)) >> 31);
    return nearest_half(as<float>(::fabs(lost) > 0 ? truncated | 1 : bits));
}

HETERO_FUNCTION half cl_fp16_nextafter(half x, half y) {
    float from = widen(x), to = widen(y);
    if (from != from) return x;
    if (to != to || from == to) return y;
    if (from == 0) return cl_fp16_copysign({1}, y);
    return {ushort(x.bits + ((from < to) == (from > 0) ? 1 : -1))};
}

template <class Half> HETERO_FUNCTION Half cl_fp16_sincos(Half x, Half *cosine) {
    *cosine = nearest_half(::cos(widen(x)));
    return nearest_half(::sin(widen(x)));
}

template <class Half> HETERO_FUNCTION Half cl_fp16_modf(Half x, Half *whole) {
    float value = widen(x), part = ::trunc(value);
    *whole = nearest_half(part);
    return cl_fp16_copysign(nearest_half(value == part ? 0 : value - part), x);
}

template <class Half> HETERO_FUNCTION Half cl_fp16_fract(Half x, Half *whole) {
    float value = widen(x), part = ::floor(value);
    *whole = nearest_half(part);
    if (value == 0 || ::fabs(value) == infinity<float>()) return cl_fp16_copysign({0}, x);
    return nearest_half(cl_min(value - part, 0x1.ffcp-1f));
}
