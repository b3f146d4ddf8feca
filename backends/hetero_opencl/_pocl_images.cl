// Image types and functions in place of PoCL's, which give wrong colours for most formats of one
// channel and for image arrays. An image is its texels in C order. Samplers stay PoCL's own.

// This mirrors PlainImage.argument in _pocl_images.py. An array's layers follow its last dimension.
typedef struct { ulong texels; int size[3]; ushort type, channels; } hetero_image;

// OpenCL C 1.1 has no `static`.
#define HETERO_FUNCTION __attribute__((overloadable, internal_linkage))
#define HETERO_SIZE(image) (int4)(image.size[0], image.size[1], image.size[2], 1)
#define HETERO_INDEX(image, at) (((size_t)at.z * image.size[1] + at.y) * image.size[0] + at.x)

#define HETERO_LOAD(T)                                                                         \
    return image.channels == 1 ? (int4)(((global T *)image.texels)[index], 0, 0, 0)            \
         : image.channels == 2 ? (int4)(convert_int2(((global T##2 *)image.texels)[index]), 0, 0) \
                               : convert_int4(((global T##4 *)image.texels)[index])
// A texel's channels as integers. A negative coordinate is the border.
HETERO_FUNCTION int4 hetero_load(hetero_image image, int4 at) {
    if ((at.x | at.y | at.z) < 0) return 0;
    size_t index = HETERO_INDEX(image, at);
    switch (image.type) {
    case CLK_SNORM_INT8: case CLK_SIGNED_INT8: HETERO_LOAD(char);
    case CLK_UNORM_INT8: case CLK_UNSIGNED_INT8: HETERO_LOAD(uchar);
    case CLK_SNORM_INT16: case CLK_SIGNED_INT16: HETERO_LOAD(short);
    case CLK_UNORM_INT16: case CLK_UNSIGNED_INT16: case CLK_HALF_FLOAT: HETERO_LOAD(ushort);
    default: HETERO_LOAD(int);
    }
}

#define HETERO_STORE(T, values) {                                             \
        T##4 texel = values;                                                  \
        if (image.channels == 1) ((global T *)image.texels)[index] = texel.x; \
        else if (image.channels == 2) ((global T##2 *)image.texels)[index] = texel.xy; \
        else ((global T##4 *)image.texels)[index] = texel;                    \
        return;                                                               \
    }
// Saturates. A write outside the image is dropped.
HETERO_FUNCTION void hetero_store(hetero_image image, int4 at, int4 colour) {
    if (any(as_uint4(at) >= as_uint4(HETERO_SIZE(image)))) return;
    size_t index = HETERO_INDEX(image, at);
    switch (image.type) {
    case CLK_SNORM_INT8: case CLK_SIGNED_INT8: HETERO_STORE(char, convert_char4_sat(colour))
    case CLK_SNORM_INT16: case CLK_SIGNED_INT16: HETERO_STORE(short, convert_short4_sat(colour))
    case CLK_UNORM_INT8: case CLK_UNSIGNED_INT8: HETERO_STORE(uchar, convert_uchar4_sat(as_uint4(colour)))
    case CLK_UNORM_INT16: case CLK_UNSIGNED_INT16: case CLK_HALF_FLOAT:
        HETERO_STORE(ushort, convert_ushort4_sat(as_uint4(colour)))
    default: HETERO_STORE(int, colour)
    }
}

// What a normalised channel holds for 1.0.
HETERO_FUNCTION float hetero_scale(uint type) {
    return type == CLK_UNORM_INT8 ? 255 : type == CLK_UNORM_INT16 ? 65535
         : type == CLK_SNORM_INT8 ? 127 : 32767;
}

HETERO_FUNCTION float4 hetero_decoded(uint type, int4 channels) {
    if (type == CLK_FLOAT) return as_float4(channels);
    if (type != CLK_HALF_FLOAT) return max(convert_float4(channels) / hetero_scale(type), -1.0f);
    ushort4 bits = convert_ushort4(channels);
    return vload_half4(0, (private half *)&bits);
}

HETERO_FUNCTION int4 hetero_encoded(uint type, float4 colour) {
    if (type == CLK_FLOAT) return as_int4(colour);
    if (type == CLK_HALF_FLOAT) {
        ushort4 bits;
        vstore_half4_rte(colour, 0, (private half *)&bits);
        return convert_int4(bits);
    }
    float low = type == CLK_SNORM_INT8 || type == CLK_SNORM_INT16 ? -2 : 0;
    return convert_int4(rint(clamp(colour, low, 1.0f) * hetero_scale(type))) & colour == colour;
}

// The texel that a sampler reads for an index. The axis after the first `axes` holds the layer.
HETERO_FUNCTION int4 hetero_place(hetero_image image, int axes, uint how, int4 at, int layer) {
    int4 size = HETERO_SIZE(image), axis = (int4)(0, 1, 2, 3);
    if ((how & 15) == (CLK_ADDRESS_REPEAT | CLK_NORMALIZED_COORDS_TRUE))
        at += (size & at < 0) - (size & at >= size);
    at = (how & 14) == CLK_ADDRESS_CLAMP ? at | at >= size : clamp(at, (int4)0, size - 1);
    return axis < axes ? at : clamp((int4)layer, (int4)0, size - 1) & axis == axes;
}

// In texels, and near enough to the image to fit an int.
HETERO_FUNCTION float4 hetero_position(hetero_image image, uint how, float4 at) {
    float4 size = convert_float4(HETERO_SIZE(image));
    if (how & CLK_NORMALIZED_COORDS_TRUE) {
        if ((how & 14) == CLK_ADDRESS_REPEAT) at -= floor(at);
        if ((how & 14) == CLK_ADDRESS_MIRRORED_REPEAT) at = fabs(at - 2 * rint(at / 2));
        at *= size;
    }
    return at > -2 ? min(at, size + 2) : -2;
}

HETERO_FUNCTION int hetero_layer(int axes, float4 at) {
    float layer = axes == 1 ? at.y : at.z;
    return layer > 0 ? rint(min(layer, 0x1p30f)) : 0;
}

HETERO_FUNCTION int4 hetero_nearest(hetero_image image, int axes, uint how, int4 at) {
    return hetero_load(image, hetero_place(image, axes, how & 14, at, axes == 1 ? at.y : at.z));
}

HETERO_FUNCTION int4 hetero_nearest(hetero_image image, int axes, uint how, float4 at) {
    int4 index = convert_int4(floor(hetero_position(image, how, at)));
    return hetero_load(image, hetero_place(image, axes, how, index, hetero_layer(axes, at)));
}

HETERO_FUNCTION float4 hetero_filtered(hetero_image image, int axes, uint how, int4 at) {
    return hetero_decoded(image.type, hetero_nearest(image, axes, how, at));
}

HETERO_FUNCTION float4 hetero_filtered(hetero_image image, int axes, uint how, float4 at) {
    if (!(how & CLK_FILTER_LINEAR))
        return hetero_decoded(image.type, hetero_nearest(image, axes, how, at));
    float4 u = hetero_position(image, how, at) - 0.5f, below = floor(u), sum = 0;
    int4 first = hetero_place(image, axes, how, convert_int4(below), hetero_layer(axes, at));
    int4 second = hetero_place(image, axes, how, convert_int4(below) + 1, hetero_layer(axes, at));
    for (int corner = 0; corner < 1 << axes; corner++) {
        int4 is_second = (corner & (int4)(1, 2, 4, 8)) != 0;
        float4 weights = is_second ? u - below : 1 - (u - below);
        float weight = weights.x * (axes > 1 ? weights.y : 1) * (axes > 2 ? weights.z : 1);
        sum += weight * hetero_decoded(image.type, hetero_load(image, is_second ? second : first));
    }
    return sum;
}

#define HETERO_PLAIN (CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST)
#define HETERO_BITS(sampler) __builtin_astype(sampler, size_t)
#define HETERO_READ(T, sampled, axes, how, at)          \
    T colour = as_##T(sampled(image.is, axes, how, at)); \
    if (image.is.channels < 4) colour.w = 1;            \
    return colour;

// `...` widens the coordinates `at` to four.
#define HETERO_ACCESS(Image, axes, n, suffix, T, sampled, encoded, ...)                            \
    HETERO_FUNCTION T hetero_read_image##suffix(Image image, int##n at) {                         \
        HETERO_READ(T, sampled, axes, HETERO_PLAIN, (int4)(__VA_ARGS__))                          \
    }                                                                                             \
    HETERO_FUNCTION T hetero_read_image##suffix(Image image, sampler_t how, int##n at) {          \
        HETERO_READ(T, sampled, axes, HETERO_BITS(how), (int4)(__VA_ARGS__))                      \
    }                                                                                             \
    HETERO_FUNCTION T hetero_read_image##suffix(Image image, sampler_t how, float##n at) {        \
        HETERO_READ(T, sampled, axes, HETERO_BITS(how), (float4)(__VA_ARGS__))                    \
    }                                                                                             \
    HETERO_FUNCTION void hetero_write_image##suffix(Image image, int##n at, T colour) {           \
        hetero_store(image.is, (int4)(__VA_ARGS__), encoded);                                     \
    }

#define HETERO_IMAGE(Image, axes, n, ...)                                                     \
    typedef struct { hetero_image is; } Image;                                                    \
    HETERO_ACCESS(Image, axes, n, f, float4, hetero_filtered, hetero_encoded(image.is.type, colour), __VA_ARGS__) \
    HETERO_ACCESS(Image, axes, n, i, int4, hetero_nearest, colour, __VA_ARGS__)                   \
    HETERO_ACCESS(Image, axes, n, ui, uint4, hetero_nearest, as_int4(colour), __VA_ARGS__)        \
    HETERO_FUNCTION int hetero_get_image_width(Image image) { return image.is.size[0]; }          \
    HETERO_FUNCTION int hetero_get_image_height(Image image) { return image.is.size[1]; }         \
    HETERO_FUNCTION int hetero_get_image_depth(Image image) { return image.is.size[2]; }          \
    HETERO_FUNCTION size_t hetero_get_image_array_size(Image image) { return image.is.size[axes % 3]; } \
    HETERO_FUNCTION int hetero_get_image_channel_data_type(Image image) { return image.is.type; } \
    HETERO_FUNCTION int hetero_get_image_channel_order(Image image) {                             \
        return image.is.channels == 1 ? CLK_R : image.is.channels == 2 ? CLK_RG : CLK_RGBA;       \
    }

HETERO_IMAGE(hetero_image1d_t, 1, , at, 0, 0, 0)
HETERO_IMAGE(hetero_image1d_array_t, 1, 2, at, 0, 0)
HETERO_IMAGE(hetero_image2d_t, 2, 2, at, 0, 0)
HETERO_IMAGE(hetero_image2d_array_t, 2, 4, at.xyz, 0)
HETERO_IMAGE(hetero_image3d_t, 3, 4, at.xyz, 0)

HETERO_FUNCTION int2 hetero_get_image_dim(hetero_image2d_t image) { return (HETERO_SIZE(image.is)).xy; }
HETERO_FUNCTION int2 hetero_get_image_dim(hetero_image2d_array_t image) { return (HETERO_SIZE(image.is)).xy; }
HETERO_FUNCTION int4 hetero_get_image_dim(hetero_image3d_t image) { return (int4)((HETERO_SIZE(image.is)).xyz, 0); }
#define hetero_read_imageh(...) convert_half4(hetero_read_imagef(__VA_ARGS__))
#define hetero_write_imageh(image, at, colour) hetero_write_imagef(image, at, convert_float4(colour))
