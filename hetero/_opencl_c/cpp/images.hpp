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
struct texel_format { uint type; int channels; };

// Calls `act` with the format, which for the commonest ones is a constant that it can be built for.
template <class T, class Act> HETERO_FUNCTION void with_format(const hetero_image &image, Act act) {
    auto is = [&](uint type, int channels) {
        return image.channel_type == type && image.channels == channels;
    };
    constexpr uint bytes = is_float<T> ? unorm_int8 : unsigned_int8;
    if (is_float<T> && is(single_float, 1)) act(texel_format{single_float, 1});
    else if (is_float<T> && is(single_float, 4)) act(texel_format{single_float, 4});
    else if (is(bytes, 4)) act(texel_format{bytes, 4});
    else act(texel_format{image.channel_type, image.channels});
}

// Calls `act` with an integer or a vector that is as wide as a texel.
template <class Act> HETERO_FUNCTION void with_texel_type(texel_format format, Act act) {
    int bits = channel_bits(format.type) * format.channels;
    if (bits == 32) act(uint());
    else if (bits == 128) act(vec<uint, 4>());
    else if (bits == 64) act(ulong());
    else if (bits == 16) act(ushort());
    else act(uchar());
}

// Channels that the image lacks are 0.
template <class T, int Axes, bool Layered>
HETERO_FUNCTION vec<T, 4> load_texel(const hetero_image &image, texel_format format, texel_place place) {
    vec<T, 4> colour = {};
    with_texel_type(format, [&](auto raw) {
        raw = image.template load<Axes, Layered, decltype(raw)>(place.at[0], place.at[1], place.at[2]);
        if constexpr (sizeof raw == 16) {
            colour = as<vec<T, 4>>(raw);
        } else {
            HETERO_UNROLL(unroll) for (int i = 0; i < 4; ++i)
                if (i < format.channels)
                    colour.s[i] = decoded<T>(format.type, raw >> i * channel_bits(format.type));
        }
    });
    return colour;
}

template <int Axes, bool Layered, class T>
HETERO_FUNCTION void store_texel(const hetero_image &image, texel_format format, texel_place place,
                                 vec<T, 4> colour) {
    with_texel_type(format, [&](auto raw) {
        if constexpr (sizeof raw == 16) {
            raw = as<vec<uint, 4>>(colour);
        } else {
            HETERO_UNROLL(unroll) for (int i = 0; i < 4; ++i)
                if (i < format.channels)
                    raw |= ulong(encoded(format.type, colour.s[i])) << i * channel_bits(format.type);
        }
        image.template store<Axes, Layered>(place.at[0], place.at[1], place.at[2], raw);
    });
}

template <class T> HETERO_FUNCTION T coordinate(T x, int) { return x; }
template <class T, int N> HETERO_FUNCTION T coordinate(vec<T, N> x, int axis) { return x.s[axis]; }

// A write outside the image is dropped.
template <int Axes, bool Layered, class Coordinates, class T>
HETERO_IMAGE_ACCESS void write_image(const hetero_image &image, Coordinates where, vec<T, 4> colour) {
    texel_place place = {};
    HETERO_UNROLL(unroll) for (int axis = 0; axis < Axes + Layered; ++axis) {
        place.at[axis] = coordinate(where, axis);
        if (uint(place.at[axis]) >= uint(image.size[axis])) return;
    }
    with_format<T>(image, [&](texel_format format) {
        store_texel<Axes, Layered>(image, format, place, colour);
    });
}

// The specification's formulas in single precision. Like a target's "sample_image", it has `sample`
// and `fetch`, which are given a colour of zeros to fill in.
struct software_sampling {
    // The two texels that a linear filter blends along one axis. An index of -1 is the border.
    struct neighbours { int index[2]; float weight[2]; };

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
        if ((sampler & addressing) == address_repeat && sampler & normalized_coordinates)
            index += index < 0 ? extent : -extent;
        return cl_clamp(index, 0, extent - 1);
    }

    template <int Axes, bool Layered>
    HETERO_FUNCTION vec<float, 4> blend(const hetero_image &image, texel_format format,
                                        const neighbours *around, int layer) {
        vec<float, 4> sum = {};
        HETERO_UNROLL(unroll) for (int corner = 0; corner < 1 << Axes; ++corner) {
            texel_place place = {};
            if constexpr (Layered) place.at[Axes] = layer;
            float weight = 1;
            HETERO_UNROLL(unroll) for (int axis = 0; axis < Axes; ++axis) {
                place.at[axis] = around[axis].index[corner >> axis & 1];
                weight *= around[axis].weight[corner >> axis & 1];
            }
            if ((place.at[0] | place.at[1] | place.at[2]) < 0) continue;
            vec<float, 4> colour = load_texel<float, Axes, Layered>(image, format, place);
            for (int i = 0; i < format.channels; ++i) sum.s[i] += weight * colour.s[i];
        }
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
        with_format<T>(image, [&](texel_format format) {
            *(vec<T, 4> *)colour = load_texel<T, Axes, Layered>(image, format, place);
        });
    }

    template <int Axes, bool Layered, class T>
    HETERO_FUNCTION void sample(const hetero_image &image, uint sampler, const float *at, int layer,
                                T *colour) {
        if (!(sampler & filter_linear)) {
            int nearest[Axes];
            HETERO_UNROLL(unroll) for (int axis = 0; axis < Axes; ++axis)
                nearest[axis] = ::floor(position(sampler, at[axis], image.size[axis]));
            fetch<Axes, Layered>(image, sampler, nearest, layer, colour);
        } else if constexpr (is_float<T>) {
            neighbours around[Axes];
            HETERO_UNROLL(unroll) for (int axis = 0; axis < Axes; ++axis) {
                int extent = image.size[axis];
                float u = position(sampler, at[axis], extent) - 0.5f, below = ::floor(u);
                int first = addressed(sampler, below, extent);
                int second = addressed(sampler, int(below) + 1, extent);
                around[axis] = {{first, second}, {1 - (u - below), u - below}};
            }
            with_format<T>(image, [&](texel_format format) {
                *(vec<T, 4> *)colour = blend<Axes, Layered>(image, format, around, layer);
            });
        }
    }
};

// Where the specification has no result, integers are not filtered and integer coordinates not scaled.
template <class T, int Axes, bool Layered, class Sampling, class Coordinates>
HETERO_IMAGE_ACCESS vec<T, 4> read_image(const hetero_image &image, uint sampler, Coordinates where) {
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
