// Formats and samplers, on top of the target's hetero_image, which loads and stores whole texels.
// `Axes` leaves out an array's layers, whose index is the next coordinate.

enum : uint {  // the values of CLK_*
    snorm_int8 = 0x10D0, snorm_int16, unorm_int8, unorm_int16,
    signed_int8 = 0x10D7, signed_int16, signed_int32, unsigned_int8, unsigned_int16, unsigned_int32,
    half_float, single_float,
};
enum : uint {
    normalized_coordinates = 1,
    addressing = 14, address_to_edge = 2, address_border = 4, address_repeat = 6, address_mirror = 8,
    filter_nearest = 0x10, filter_linear = 0x20,
    plain_sampler = address_to_edge | filter_nearest,
};

HETERO_FUNCTION int channel_order(const hetero_image &image) {
    return image.channels == 1 ? 0x10B0 : image.channels == 2 ? 0x10B2 : 0x10B5;
}

HETERO_FUNCTION int channel_bits(uint type) {
    if (type <= unorm_int16) return type & 1 ? 16 : 8;
    if (type >= half_float) return type == half_float ? 16 : 32;
    return 8 << (type - signed_int8) % 3;
}

// What a normalised channel holds for 1.0.
HETERO_FUNCTION float channel_scale(uint type) {
    return (1 << (channel_bits(type) - (type <= snorm_int16))) - 1;
}

template <class T> HETERO_FUNCTION T decoded(uint type, uint word) {
    int spare = 32 - channel_bits(type);
    int with_sign = int(word << spare) >> spare;
    uint plain = word << spare >> spare;
    if constexpr (!is_float<T>) return is_signed<T> ? with_sign : plain;
    else if (type == single_float) return as<float>(word);
    else if (type == half_float) return cl_half_to_float(word);
    else if (type <= snorm_int16) return cl_max(with_sign / channel_scale(type), -1.0f);
    else return int(plain) / channel_scale(type);
}

template <class T> HETERO_FUNCTION uint encoded(uint type, T value) {
    uint most = ~0u >> (32 - channel_bits(type));
    int high = most >> 1;
    if constexpr (!is_float<T>) {
        return is_signed<T> ? cl_clamp<int>(value, ~high, high) & most : cl_min<uint>(value, most);
    } else {
        if (type == single_float) return as<uint>(value);
        if (type == half_float) return to_half<rte>(value);
        float low = type <= snorm_int16 ? ~high : 0, scale = channel_scale(type);
        return value == value ? int(::rint(cl_clamp(value * scale, low, scale))) & most : 0;
    }
}

struct texel_place { int at[3]; };

// Calls `act` with an integer or a vector that is as wide as the image's texels.
template <class Act> HETERO_FUNCTION void with_texel_type(const hetero_image &image, Act act) {
    int bits = channel_bits(image.channel_type) * image.channels;
    if (bits == 32) act(uint());
    else if (bits == 128) act(vec<uint, 4>());
    else if (bits == 64) act(ulong());
    else if (bits == 16) act(ushort());
    else act(uchar());
}

// Channels that the image lacks are 0.
template <class T, int Axes, bool Layered>
HETERO_FUNCTION vec<T, 4> load_texel(const hetero_image &image, texel_place place) {
    vec<T, 4> colour = {};
    with_texel_type(image, [&](auto raw) {
        raw = image.template load<Axes, Layered, decltype(raw)>(place.at[0], place.at[1], place.at[2]);
        if constexpr (sizeof raw == 16) {
            colour = as<vec<T, 4>>(raw);
        } else {
            int bits = channel_bits(image.channel_type);
            HETERO_UNROLL(unroll) for (int i = 0; i < 4; ++i)
                if (i < image.channels) colour.s[i] = decoded<T>(image.channel_type, raw >> i * bits);
        }
    });
    return colour;
}

template <class T, int Axes, bool Layered>
HETERO_OUT_OF_LINE HETERO_FUNCTION vec<T, 4> load_any_texel(const hetero_image &image, texel_place place) {
    return load_texel<T, Axes, Layered>(image, place);
}

template <int Axes, bool Layered, class T>
HETERO_OUT_OF_LINE HETERO_FUNCTION void store_texel(const hetero_image &image, texel_place place,
                                                    vec<T, 4> colour) {
    with_texel_type(image, [&](auto raw) {
        if constexpr (sizeof raw == 16) {
            raw = as<vec<uint, 4>>(colour);
        } else {
            int bits = channel_bits(image.channel_type);
            HETERO_UNROLL(unroll) for (int i = 0; i < 4; ++i)
                if (i < image.channels) raw |= ulong(encoded(image.channel_type, colour.s[i])) << i * bits;
        }
        image.template store<Axes, Layered>(place.at[0], place.at[1], place.at[2], raw);
    });
}

// The commonest format has short cuts.
HETERO_FUNCTION bool is_plain_float(const hetero_image &image) {
    return image.channel_type == single_float && image.channels == 1;
}

template <int Axes, bool Layered>
HETERO_FUNCTION float load_float(const hetero_image &image, texel_place place) {
    return image.template load<Axes, Layered, float>(place.at[0], place.at[1], place.at[2]);
}

template <class T> HETERO_FUNCTION T coordinate(T x, int) { return x; }
template <class T, int N> HETERO_FUNCTION T coordinate(vec<T, N> x, int axis) { return x.s[axis]; }

// A write outside the image is dropped.
template <int Axes, bool Layered, class Coordinates, class T>
HETERO_FUNCTION void write_image(const hetero_image &image, Coordinates where, vec<T, 4> colour) {
    int at[3] = {};
    HETERO_UNROLL(unroll) for (int axis = 0; axis < Axes + Layered; ++axis) {
        at[axis] = coordinate(where, axis);
        if (uint(at[axis]) >= uint(image.size[axis])) return;
    }
    if (is_float<T> && is_plain_float(image)) image.template store<Axes, Layered>(at[0], at[1], at[2], colour.s[0]);
    else store_texel<Axes, Layered>(image, {{at[0], at[1], at[2]}}, colour);
}

// The specification's formulas in single precision. Like a target's "sample_image", it has `sample`
// and `fetch`, which are given a colour of zeros to fill in.
struct software_sampling {
    // The two texels that a linear filter blends along one axis. An index of -1 is the border.
    struct neighbours { int index[2]; float weight[2]; };

    template <class T> HETERO_FUNCTION void put(vec<T, 4> value, T *colour) {
        for (int i = 0; i < 4; ++i) colour[i] = value.s[i];
    }

    // In texels, and near enough to the image to fit an int.
    HETERO_FUNCTION float position(uint sampler, float s, int extent) {
        if (sampler & normalized_coordinates) {
            if ((sampler & addressing) == address_repeat) s -= ::floor(s);
            if ((sampler & addressing) == address_mirror) s = ::fabs(s - 2 * ::rint(s / 2));
            s *= extent;
        }
        return s > -2 ? cl_min(s, extent + 2.0f) : -2;
    }

    HETERO_FUNCTION int addressed(uint sampler, int index, int extent) {
        if (uint(index) < uint(extent)) return index;
        if ((sampler & addressing) == address_border) return -1;
        if ((sampler & (addressing | normalized_coordinates)) == (address_repeat | normalized_coordinates))
            index += index < 0 ? extent : -extent;
        return cl_clamp(index, 0, extent - 1);
    }

    template <int Axes, class Add>
    HETERO_FUNCTION void for_each_corner(const neighbours *around, int layer, Add add) {
        HETERO_UNROLL(unroll) for (int corner = 0; corner < 1 << Axes; ++corner) {
            texel_place place = {};
            if constexpr (Axes < 3) place.at[Axes] = layer;
            float weight = 1;
            HETERO_UNROLL(unroll) for (int axis = 0; axis < Axes; ++axis) {
                place.at[axis] = around[axis].index[corner >> axis & 1];
                weight *= around[axis].weight[corner >> axis & 1];
            }
            if ((place.at[0] | place.at[1] | place.at[2]) >= 0) add(place, weight);
        }
    }

    template <int Axes, bool Layered>
    HETERO_OUT_OF_LINE HETERO_FUNCTION vec<float, 4> blend(const hetero_image &image, uint sampler,
                                                           const float *at, int layer) {
        neighbours around[Axes];
        HETERO_UNROLL(unroll) for (int axis = 0; axis < Axes; ++axis) {
            int extent = image.size[axis];
            float u = position(sampler, at[axis], extent) - 0.5f, below = ::floor(u);
            int first = addressed(sampler, below, extent);
            int second = addressed(sampler, int(below) + 1, extent);
            around[axis] = {{first, second}, {1 - (u - below), u - below}};
        }
        if (is_plain_float(image)) {
            float sum = 0;
            for_each_corner<Axes>(around, layer, [&](texel_place place, float weight) {
                sum += weight * load_float<Axes, Layered>(image, place);
            });
            return {{sum}};
        }
        vec<float, 4> sum = {};
        for_each_corner<Axes>(around, layer, [&](texel_place place, float weight) {
            vec<float, 4> colour = load_texel<float, Axes, Layered>(image, place);
            for (int i = 0; i < 4; ++i) sum.s[i] += weight * colour.s[i];
        });
        return sum;
    }

    template <int Axes, bool Layered, class T>
    HETERO_FUNCTION void fetch(const hetero_image &image, uint sampler, const int *at, int layer,
                               T *colour) {
        texel_place place = {};
        if constexpr (Layered) place.at[Axes] = layer;
        HETERO_UNROLL(unroll) for (int axis = 0; axis < Axes; ++axis)
            place.at[axis] = addressed(sampler, at[axis], image.size[axis]);
        if ((place.at[0] | place.at[1] | place.at[2]) < 0) return;
        if (is_float<T> && is_plain_float(image)) colour[0] = load_float<Axes, Layered>(image, place);
        else put(load_any_texel<T, Axes, Layered>(image, place), colour);
    }

    template <int Axes, bool Layered, class T>
    HETERO_FUNCTION void sample(const hetero_image &image, uint sampler, const float *at, int layer,
                                T *colour) {
        if constexpr (is_float<T>)
            if (sampler & filter_linear) return put(blend<Axes, Layered>(image, sampler, at, layer), colour);
        int nearest[Axes];
        HETERO_UNROLL(unroll) for (int axis = 0; axis < Axes; ++axis)
            nearest[axis] = ::floor(position(sampler, at[axis], image.size[axis]));
        fetch<Axes, Layered>(image, sampler, nearest, layer, colour);
    }
};

// Where the specification has no result, integers are not filtered and integer coordinates not scaled.
template <class T, int Axes, bool Layered, class Sampling, class Coordinates>
HETERO_FUNCTION vec<T, 4> read_image(const hetero_image &image, uint sampler, Coordinates where) {
    typedef decltype(coordinate(where, 0)) Coordinate;
    Coordinate at[Axes];
    HETERO_UNROLL(unroll) for (int axis = 0; axis < Axes; ++axis) at[axis] = coordinate(where, axis);
    int layer = 0;
    if constexpr (Layered) {
        Coordinate wanted = coordinate(where, Axes);
        if constexpr (is_float<Coordinate>) wanted = ::rint(wanted);
        layer = cl_clamp<Coordinate>(wanted, 0, image.size[Axes] - 1);
    }
    vec<T, 4> colour = {};
    if constexpr (is_float<Coordinate>) {
        if (!is_float<T>) sampler &= ~filter_linear;
        Sampling::template sample<Axes, Layered>(image, sampler, at, layer, colour.s);
    } else {
        Sampling::template fetch<Axes, Layered>(image, sampler & addressing, at, layer, colour.s);
    }
    if (image.channels < 4) colour.s[3] = 1;
    return colour;
}
