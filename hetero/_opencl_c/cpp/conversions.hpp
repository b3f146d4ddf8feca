// convert_T with saturation and rounding, and the half format.

enum rounding { rte, rtz, rtp, rtn };

template <rounding Mode, class T> HETERO_FUNCTION T whole(T x) {
    return Mode == rte ? ::rint(x) : Mode == rtp ? ::ceil(x) : Mode == rtn ? ::floor(x) : x;
}

// The power of two just past an integer type's range, which a float holds exactly.
template <class Integer, class Float> constexpr Float past = Float(highest<Integer> / 2 + 1) * 2;

template <class To, class From> HETERO_FUNCTION To saturated(From x) {
    if constexpr (is_float<From>) {
        return x >= past<To, From> ? highest<To> : x <= lowest<To> ? lowest<To> : x == x ? To(x) : 0;
    } else {
        if (x < 0) return slong(x) < slong(lowest<To>) ? lowest<To> : To(x);
        return ulong(x) > ulong(highest<To>) ? highest<To> : To(x);
    }
}

// Rounds to nearest, then steps back if that went the wrong way.
template <class To, rounding Mode, class From> HETERO_FUNCTION To directed(From x) {
    To nearest = To(x);
    bool overflows = false;
    if constexpr (!is_float<From>) overflows = nearest >= past<From, To>;
    bool above = overflows || From(nearest) > x, below = !overflows && From(nearest) < x;
    bool upward = Mode == rtp || (Mode == rtz && x < 0);
    if (upward) return below ? ::nextafter(nearest, infinity<To>()) : nearest;
    return above ? ::nextafter(nearest, -infinity<To>()) : nearest;
}

template <class To, bool Saturate, rounding Mode, class From> HETERO_FUNCTION To cl_convert(From x) {
    if constexpr (is_float<To>) {
        if constexpr (Mode == rte) return To(x);
        else return directed<To, Mode>(x);
    } else {
        if constexpr (is_float<From>) x = whole<Mode>(x);
        return truncated(Saturate ? saturated<To>(x) : To(x));
    }
}

HETERO_FUNCTION float cl_half_to_float(ushort bits) {
    uint sign = uint(bits & 0x8000) << 16, rest = bits & 0x7fff;
    if (rest >= 0x7c00) return as<float>(sign | 0x7f800000u | rest << 13);
    if (rest >= 0x0400) return as<float>(sign | ((rest << 13) + ((127 - 15) << 23)));
    return as<float>(sign | as<uint>(rest * 0x1p-24f));
}

template <rounding Mode, class T> HETERO_FUNCTION ushort to_half(T x) {
    typedef bits_of<T> Bits;
    constexpr int stored = mantissa_bits<T>, bias = sizeof(T) == 4 ? 127 : 1023;
    ushort sign = top_bit(x) << 15;
    Bits bits = as<Bits>(x) << 1 >> 1, one = Bits(1) << stored;
    int exponent = int(bits >> stored) - bias;
    bool away = Mode == (sign ? rtn : rtp);
    if (bits == 0) return sign;
    if (exponent > bias) return sign | (bits & (one - 1) ? 0x7e00 : 0x7c00);
    if (exponent > 15) return sign | (Mode == rte || away ? 0x7c00 : 0x7bff);

    int half_exponent = cl_max(exponent, -14);
    int dropped = cl_min(stored - 10 + half_exponent - exponent, stored + 2);
    Bits mantissa = (bits & (one - 1)) | one, tie = Bits(1) << (dropped - 1);
    Bits kept = mantissa >> dropped, rest = mantissa & (2 * tie - 1);
    kept += Mode == rte ? rest + (kept & 1) > tie : away && rest;
    // The leading one of `kept`, and any carry out of it, add to the exponent.
    return sign | (((half_exponent + 14) << 10) + kept);
}

template <class T> HETERO_FUNCTION ushort cl_to_half_rte(T x) { return to_half<rte>(x); }

// The commonest case, in a form that vectorises. Adding 0.5 leaves a denormal's bits at the end.
HETERO_FUNCTION ushort cl_to_half_rte(float x) {
    uint sign = as<uint>(x) >> 16 & 0x8000;
    int bits = as<uint>(x) & 0x7fffffff;
    uint denormal = as<uint>(as<float>(bits) + 0.5f) - as<uint>(0.5f);
    uint normal = (uint(bits) - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    uint finite = bits < as<int>(0x1p-14f) ? denormal : normal;
    return sign | (bits < as<int>(0x1p16f) ? finite : bits > 0x7f800000 ? 0x7e00 : 0x7c00);
}

template <class T> HETERO_FUNCTION ushort cl_to_half_rtz(T x) { return to_half<rtz>(x); }
template <class T> HETERO_FUNCTION ushort cl_to_half_rtp(T x) { return to_half<rtp>(x); }
template <class T> HETERO_FUNCTION ushort cl_to_half_rtn(T x) { return to_half<rtn>(x); }
